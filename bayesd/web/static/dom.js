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

export const button = (selector, onclick, ...children) => el(`button${selector}`, { type: "button", onclick }, children);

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
  toastTimer = setTimeout(() => fill(box), 12000);
}

/** Single-key shortcuts, until the page is left. They give way to typing and to the browser's own keys. */
export function bindKeys(signal, actions) {
  const onKey = (event) => {
    const taken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select");
    if (taken || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  };
  document.addEventListener("keydown", onKey, { signal });
}
