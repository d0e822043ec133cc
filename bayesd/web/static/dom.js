// Building the page. A string is only ever added as a text node, so mail cannot become markup.

/** `el("a.row.current", {href, onclick}, ...children)`. Children that are null or false are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const button = (selector, onclick, ...children) =>
  el(`button${selector}`, { type: "button", onclick }, children);

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** While `work` is under way, further calls do nothing. */
export function oneAtATime(work) {
  let isBusy = false;
  return async (...values) => {
    if (isBusy) return;
    isBusy = true;
    try {
      await work(...values);
    } finally {
      isBusy = false;
    }
  };
}

/** A button that changes something. It shows when it is at work, and a double click or a held key counts once. */
export function action(selector, work, ...children) {
  const run = oneAtATime(async () => {
    element.ariaBusy = "true";
    await Promise.resolve(work()).finally(() => (element.ariaBusy = null));
  });
  const element = button(selector, (event) => event.detail > 1 || run(), children);
  element.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  return element;
}

/** The first few of the items, and a button for the rest. */
export function shortList(selector, items, most, render) {
  const list = el(selector, {}, items.slice(0, most).map(render));
  const showAll = () => fill(list, items.map(render));
  if (items.length > most) list.append(el("li.rest", {}, button(".quiet", showAll, `Show all ${items.length}`)));
  return list;
}

export const card = (title, ...children) => el("section.card", {}, el("h2", {}, title), children);

export const empty = (title, text) => el("div.empty", {}, el("strong", {}, title), el("p", {}, text));

export const fact = (name, ...value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

export function heading(title, text, ...controls) {
  return el("div.heading", {}, el("div", {}, el("h1", {}, title), text && el("p.muted", {}, text)), controls);
}

/** A drop-down list of `[value, text]` pairs. */
export function select(attributes, options, chosen) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("select", attributes, items);
}

/** Our own sentences, with `commands` set as code. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

let toastTimer;

export function toast(...children) {
  const box = fill(document.getElementById("toast"), children);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), 20000);
}
