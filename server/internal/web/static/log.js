// The page holds a few thousand lines at most. Others are fetched as the reader scrolls, or as the log grows.
import { fetchPage, morph, pause } from "./live.js";

const lines = document.getElementById("lines");
const mostLines = 3000;
const nearby = 2000;

const numberOf = (line) => Number(line?.id.slice(1) ?? 0);
const first = () => numberOf(lines.firstElementChild);
const last = () => numberOf(lines.lastElementChild);
const total = () => Number(lines.dataset.total);
const below = () => lines.scrollHeight - lines.scrollTop - lines.clientHeight;

// A line that the reader has gone to stays in view, until they scroll.
let isPinned = false;

async function fetchLines(position) {
  const page = await fetchPage(lines.dataset.url + position);
  if (!page) return null;
  const fresh = page.getElementById("lines");
  Object.assign(lines.dataset, fresh.dataset);
  for (const id of ["log-title", "log-guide"]) morph(document.getElementById(id), page.getElementById(id));
  markFindings();
  return [...fresh.children];
}

// Findings come when a job ends, long after their lines.
function markFindings() {
  for (const link of document.querySelectorAll("#log-guide .to-log")) {
    document.getElementById(link.hash.slice(1))?.classList.add(link.dataset.severity);
  }
}

// inPlace changes the lines around one, which stays where the reader sees it.
function inPlace(line, change) {
  const before = line.offsetTop - lines.scrollTop;
  change();
  lines.scrollTop = line.offsetTop - before;
}

async function loadEarlier() {
  const fresh = await fetchLines(`&to=${first() - 1}`);
  if (!fresh) return;
  inPlace(lines.firstElementChild, () => lines.prepend(...fresh));
  while (lines.childElementCount > mostLines) lines.lastElementChild.remove();
}

// loadLater fetches the last line again, since it may have grown. It skips ahead of a log that grows faster than anyone reads.
async function loadLater() {
  const wasWhole = last() === total();
  const following = () => wasWhole && !isPinned && below() < 8; // The reader may scroll away during any fetch.
  const fresh = await fetchLines(`&from=${Math.max(1, last())}`);
  if (!fresh?.length) return;
  const end = following() && numberOf(fresh.at(-1)) < total() && (await fetchLines(""));
  const follow = following();
  if (follow && end) lines.replaceChildren(...end);
  else append(fresh);
  if (follow) lines.scrollTop = lines.scrollHeight;
}

function append(fresh) {
  if (last() > 0) morph(lines.lastElementChild.lastChild, fresh.shift().lastChild);
  lines.append(...fresh);
  if (lines.childElementCount <= mostLines) return;
  inPlace(lines.lastElementChild, () => {
    while (lines.childElementCount > mostLines) lines.firstElementChild.remove();
  });
}

async function showEnd() {
  isPinned = false;
  const end = last() < total() && (await fetchLines(""));
  if (end) lines.replaceChildren(...end);
  lines.scrollTop = lines.scrollHeight;
}

async function showStart() {
  const start = first() > 1 && (await fetchLines("&from=1"));
  if (start) lines.replaceChildren(...start);
  lines.scrollTop = 0;
}

let loading = Promise.resolve();
const inTurn = (load) => (loading = loading.then(load));

async function fill() {
  if (first() > 1 && lines.scrollTop < nearby) await loadEarlier();
  else if (last() < total() && below() < nearby) await loadLater();
}

// Home and End would else stop at the ends of what the page holds.
function jump(event) {
  const show = { Home: showStart, End: showEnd }[event.key];
  if (!show || event.shiftKey || event.altKey || event.target.matches("input")) return;
  event.preventDefault();
  inTurn(show);
}

function mark(line, url) {
  lines.querySelector(".target")?.classList.remove("target");
  line.classList.add("target");
  history.replaceState(null, "", url);
  isPinned = true;
}

function select(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  mark(link.parentElement, link.href);
}

// The browser would do nothing for a link to the address that it has, if the page no longer holds that line.
function goToFinding(event) {
  const link = event.target.closest("a.to-log");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const id = link.hash.slice(1);
  inTurn(async () => {
    const around = !document.getElementById(id) && (await fetchLines(`&line=${id.slice(1)}`));
    if (around) lines.replaceChildren(...around);
    const line = document.getElementById(id);
    if (!line) return;
    mark(line, link.href);
    line.scrollIntoView({ block: "start" });
  });
}

async function searchAgain() {
  const page = await fetchPage(location.href);
  if (page) for (const id of ["lines", "log-title", "log-guide"]) morph(document.getElementById(id), page.getElementById(id));
}

if ("search" in lines.dataset) {
  while (lines.dataset.running === "true") {
    await pause(2000);
    await searchAgain();
  }
} else {
  const target = lines.querySelector(".target");
  isPinned = Boolean(target) && new URLSearchParams(location.search).has("line");
  for (const input of ["wheel", "touchmove", "pointerdown", "keydown"]) lines.addEventListener(input, () => (isPinned = false), { passive: true });
  document.getElementById("log-guide").addEventListener("click", goToFinding);
  if (target) target.scrollIntoView({ block: "start" });
  else if (!new URLSearchParams(location.search).has("from")) lines.scrollTop = lines.scrollHeight;
  lines.focus({ preventScroll: true });
  lines.addEventListener("click", select);
  document.addEventListener("keydown", jump);
  lines.addEventListener("scroll", () => inTurn(fill), { passive: true });
  while (lines.dataset.running === "true") {
    await pause(1000);
    await inTurn(() => (last() === total() && below() < nearby ? loadLater() : fetchLines(`&from=${total()}`)));
  }
}
