// Building elements. Text only ever becomes a text node, so nothing that a user sent can be markup.

export function h(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const options = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(options)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

const shown = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

const identity = (element) => `${element.className} ${element.getAttribute("href") ?? element.id + element.textContent}`;

// Replaces what an element holds. The keyboard's focus stays on the link or button that it was on.
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && identity(document.activeElement);
  element.replaceChildren(...shown(children));
  if (focused) [...element.querySelectorAll("a, button")].find((it) => identity(it) === focused)?.focus({ preventScroll: true });
}

const filledFrom = new WeakMap();

// Leaves an element alone while its data stays the same, so that it keeps its scroll and selection.
export function fillIfNew(element, data, make) {
  const text = JSON.stringify(data);
  if (filledFrom.get(element) !== text) fill(element, make());
  filledFrom.set(element, text);
}

// On a touch screen, :hover stays on after a tap.
export const isUnderPointer = (element) => matchMedia("(hover: hover)").matches && element.matches(":hover");

export const button = (text, onclick, options = {}) => h("button", { type: "button", onclick, ...options }, text);

export const section = (title, ...children) => h("section", h("h2", title), children);

export const table = (header, rows) =>
  h(".card.scroll", { tabindex: 0 }, h("table", h("thead", h("tr", header.map((it) => h("th", it)))), h("tbody", rows.map((row) => h("tr", row.map((it) => h("td", it)))))));

export const failure = (error) => h("p.notice.bad", { role: "alert" }, error.message);

export function debounced(milliseconds, work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

// Of calls that overlap, only the last one's result is used.
export function latestOnly(load, use) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const result = await load();
    if (call === calls) use(result);
  };
}
