// Chooses the page from the address's fragment. A page is `async ({id, options, signal}) => its elements`;
// the signal fires when it is left.

import { post } from "./api.js";
import { empty, fill, toast } from "./dom.js";
import { lessonsPage } from "./lessons.js";
import { loginPage } from "./login.js";
import { lessonPage, messagePage } from "./message.js";
import { messagesPage } from "./messages.js";
import { overviewPage } from "./overview.js";
import { reviewPage } from "./review.js";
import { testPage } from "./test.js";

const PAGES = new Map([
  ["", overviewPage],
  ["review", reviewPage],
  ["messages", (place) => (place.id ? messagePage(place) : messagesPage(place))],
  ["lessons", (place) => (place.id ? lessonPage(place) : lessonsPage(place))],
  ["test", testPage],
]);
const main = document.querySelector("main");
const top = document.querySelector(".top");
let visit = new AbortController();

function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

function show(content, loggedIn = true) {
  top.hidden = !loggedIn;
  fill(main, content);
  window.scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

function askForToken() {
  leave();
  show(loginPage(route), false);
}

async function route() {
  const signal = leave();
  const [path, search] = location.hash.slice(2).split("?");
  const [name, id] = path.split("/");
  const page = PAGES.get(name) ?? (() => empty("No such page", "Choose one from the menu."));
  document.title = "bayesd";
  for (const link of top.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · bayesd`;
  }
  try {
    const content = await page({ id, options: Object.fromEntries(new URLSearchParams(search)), signal });
    if (!signal.aborted) show(content);
  } catch (error) {
    if (error.status === 401) askForToken();
    else if (!signal.aborted) show(empty("This page cannot be shown", error.message));
  }
}

function useTheme(theme) {
  if (theme) document.documentElement.style.colorScheme = localStorage.theme = theme;
}

document.getElementById("theme").addEventListener("click", () => {
  const current = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  useTheme(current === "dark" ? "light" : "dark");
});
document.getElementById("log-out").addEventListener("click", () => post("logout").then(askForToken));

// Every action's fault ends here.
addEventListener("unhandledrejection", (event) => {
  const { name, status, message } = event.reason;
  if (name === "AbortError" || status !== undefined) event.preventDefault();
  if (status === 401) askForToken();
  else if (name !== "AbortError") toast(message);
});
// A message dropped beside its target would otherwise be opened by the browser.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("hashchange", route);
useTheme(localStorage.theme);
route();
