// A page stays live by fetching itself, and taking over what has changed.

// fetchPage returns null while the coordinator cannot be reached, and says so on the page.
export async function fetchPage(url) {
  const notice = document.getElementById("connection");
  try {
    const reply = await fetch(url, { signal: AbortSignal.timeout(30000) });
    if (reply.status === 401) {
      location.reload();
    } else if (reply.ok) {
      const text = await reply.text();
      notice.textContent = "";
      return new DOMParser().parseFromString(text, "text/html");
    }
  } catch {
    // The notice covers it, and the caller tries again.
  }
  notice.textContent = "Not up to date; trying again";
  return null;
}

// morph makes an element like another, in place, so that focus, a selection and what was typed or opened all stay.
export function morph(element, fresh) {
  if (element.matches("input, script") || element.isEqualNode(fresh)) return;
  if (element.matches("select")) return morphSelect(element, fresh);
  for (const { name } of [...element.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  let next = element.firstChild;
  for (const child of [...fresh.childNodes]) {
    const own = counterpart(child, next);
    if (!own) {
      element.insertBefore(child, next);
      continue;
    }
    removeFrom(next, own);
    if (own instanceof Element) morph(own, child);
    else if (own.nodeValue !== child.nodeValue) own.nodeValue = child.nodeValue;
    next = own.nextSibling;
  }
  removeFrom(next, null);
}

// morphSelect keeps the choice, even one that is no longer offered, so that the form never sends another.
function morphSelect(select, fresh) {
  const listOf = ({ options }) => JSON.stringify([...options].map((option) => [option.value, option.text]));
  const [chosen] = select.selectedOptions;
  if (chosen && ![...fresh.options].some((option) => option.value === chosen.value)) fresh.append(chosen.cloneNode(true));
  if (listOf(select) === listOf(fresh)) return;
  select.replaceChildren(...fresh.children);
  select.value = chosen?.value;
}

// counterpart goes by id where there is one, so that a new row does not take over another's buttons.
function counterpart(fresh, next) {
  if (!fresh.id) return next?.nodeName === fresh.nodeName && !next.id ? next : null;
  while (next && next.id !== fresh.id) next = next.nextSibling;
  return next;
}

function removeFrom(node, end) {
  while (node !== end) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

// pause ends after a time, or later if nobody is looking.
export async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
