// Making elements and wording numbers. Users' text only ever becomes text nodes and properties.

const byId = (id) => document.getElementById(id);

/** `element("p.quiet", {title: "..."}, "text", child)`. Children that are null or false are skipped. */
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.includes("-") || name === "role") node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

const option = (value, text) => element("option", { value }, text);
const card = (title, ...children) => element("section.card", {}, element("h2", {}, title), ...children);
const swatch = (color) => element("span.swatch", { style: { background: color } });

/** Text that wraps after its slashes, if it must wrap. */
const wrapping = (text) => text.split(/(?<=\/)/).map((part) => [part, element("wbr")]);

/** A list of [name, text]. */
const facts = (rows) =>
  element(
    "dl.facts",
    {},
    rows.map(([name, value]) => [element("dt", {}, name), element("dd", {}, wrapping(value))]),
  );

/** Text to copy, such as a command. */
function copyable(text, kind = "pre") {
  const body = element(kind, {}, text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(body);
    await navigator.clipboard?.writeText(text).then(() => (target.textContent = "Copied"), Boolean);
  };
  return element("div.copyable", {}, body, element("button.small", { onclick: copy }, "Copy"));
}

/** Parts of the page tell each other of changes through events on the window. */
const announce = (name) => dispatchEvent(new Event(name));

/** `act` runs once before the next frame, however often it is asked for. */
function perFrame(act) {
  let waiting = false;
  return () => {
    if (!waiting) requestAnimationFrame(() => ((waiting = false), act()));
    waiting = true;
  };
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const whole = (number) => number.toLocaleString("en");
const count = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
const fixed = (number) => number.toFixed(3);
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const rounded = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Fill `nav` with the controls for `pages` pages. Page numbers start from 0. */
function pager(nav, page, pages, turn) {
  nav.hidden = pages < 2;
  if (!nav.firstChild) {
    const number = element("input", { type: "number", min: 1, "aria-label": "Page" });
    fill(
      nav,
      element("button", {}, "Previous"),
      number,
      element("span.quiet"),
      element("button", {}, "Next"),
    );
  }
  const [previous, number, total, next] = nav.children;
  Object.assign(previous, { disabled: page === 0, onclick: () => turn(page - 1) });
  Object.assign(next, { disabled: page >= pages - 1, onclick: () => turn(page + 1) });
  Object.assign(number, { value: page + 1, max: pages });
  number.onchange = () => turn(clamp(Math.round(number.valueAsNumber) || 1, 1, pages) - 1);
  total.textContent = `of ${whole(pages)}`;
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** What the browser keeps between visits. Where storage is turned off or full, it keeps nothing. */
const memory = {
  /**
   * Wait for this before the first use. Until Chromium has registered a new page, it may give that page an
   * empty localStorage that is never saved. It answers for IndexedDB only afterwards.
   */
  async ready() {
    try {
      await indexedDB.databases();
    } catch {}
  },
  read(key) {
    try {
      return JSON.parse(localStorage.getItem(`ifsce ${key}`));
    } catch {
      return null;
    }
  },
  write(key, value) {
    try {
      localStorage.setItem(`ifsce ${key}`, JSON.stringify(value));
    } catch {}
  },
};
