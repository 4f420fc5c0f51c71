import { fetchPage, morph, pause } from "./live.js";

const main = document.querySelector("main");

function remember(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  remember("kiln-theme", root.dataset.theme);
});

document.addEventListener("keydown", (event) => {
  const field = document.querySelector('[data-key="/"]');
  if (event.key === "/" && field && !event.target.matches("input, select")) {
    event.preventDefault();
    field.focus();
  }
});

// A notice is shown once, and not again on a reload.
const notice = document.getElementById("notice");
notice?.querySelector("button").addEventListener("click", () => notice.remove());
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

async function refresh() {
  const fresh = await fetchPage(location.href);
  if (fresh) {
    document.title = fresh.title;
    morph(main, fresh.querySelector("main"));
  }
}

// The coordinator writes times in this browser's zone, once it knows it.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const zoneWasKnown = document.cookie.split("; ").includes(`kiln-zone=${zone}`);
remember("kiln-zone", zone);

for (let first = !zoneWasKnown; main.dataset.refresh > 0; first = false) {
  await pause(first ? 0 : main.dataset.refresh);
  await refresh();
}
