// Chooses the page from the address's fragment. A page is `async (visit) => its elements`.

import { post } from "./api.js";
import { empty, fill, toast } from "./dom.js";
import { CLOCK, date } from "./format.js";
import { lessonPage, lessonsPage } from "./lessons.js";
import { loginPage } from "./login.js";
import { messagePage } from "./message.js";
import { messagesPage } from "./messages.js";
import { overviewPage } from "./overview.js";
import { pulse, takePulse } from "./pulse.js";
import { reviewPage } from "./review.js";
import { rulesPage } from "./rules.js";
import { testPage } from "./test.js";
import { reload, Visit } from "./visit.js";

const PAGES = new Map([
  ["", overviewPage],
  ["review", reviewPage],
  ["messages", (visit) => (visit.id ? messagePage(visit) : messagesPage(visit))],
  ["lessons", (visit) => (visit.id ? lessonPage(visit) : lessonsPage(visit))],
  ["rules", rulesPage],
  ["test", testPage],
]);
const MOST_KEPT = 10;
const main = document.querySelector("main");
const top = document.querySelector(".top");
const outage = document.getElementById("outage");
const kept = new Map(); // by history entry: {visit, nodes, scroll, focus}
let current = null; // {entry, visit, hasFailed}

function leave() {
  document.querySelector("dialog")?.remove();
  if (current?.visit.isKept && current.visit.isShown) {
    const { entry, visit } = current;
    visit.isShown = false;
    kept.set(entry, { visit, nodes: [...main.childNodes], scroll: scrollY, focus: document.activeElement });
  } else {
    current?.visit.end();
  }
  current = null;
  main.inert = true; // until the next page is there, what is on the screen must not act
}

function forgetAllBut(count) {
  for (const [entry, { visit }] of kept) {
    if (kept.size <= count) break;
    visit.end();
    kept.delete(entry);
  }
}

function show({ nodes, scroll = 0, focus }) {
  fill(main, nodes);
  main.inert = false;
  top.hidden = !current;
  if (current) current.visit.isShown = true;
  scrollTo(0, scroll);
  (main.contains(focus) ? focus : (main.querySelector("[data-focus]") ?? main)).focus({ preventScroll: true });
}

function askForToken() {
  if (!current && main.querySelector(".login")) return;
  leave();
  forgetAllBut(0);
  show({ nodes: loginPage(start) });
}

function markPage(name) {
  document.title = "bayesd";
  for (const link of top.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · bayesd`;
  }
}

async function route() {
  leave();
  if (!history.state) history.replaceState(`${Date.now()}-${Math.random()}`, "");
  const entry = history.state;
  const earlier = kept.get(entry);
  kept.delete(entry);
  forgetAllBut(MOST_KEPT);
  const visit = earlier?.visit ?? new Visit(location.hash);
  current = { entry, visit, hasFailed: false };
  markPage(visit.name);
  if (earlier) {
    show(earlier);
    return visit.onReturn();
  }
  const page = PAGES.get(visit.name) ?? (() => empty("No such page", "Choose one from the menu."));
  try {
    const nodes = await page(visit);
    if (!visit.signal.aborted) show({ nodes });
  } catch (error) {
    if (visit.signal.aborted) return;
    if (error.status === 401) return askForToken();
    visit.isKept = false;
    current.hasFailed = error.status === 0 || error.status >= 500;
    show({ nodes: empty("This page cannot be shown", error.message) });
  }
}

function start() {
  takePulse();
  return route();
}

pulse.addEventListener("beat", () => {
  const { health, fault, lastHeard } = pulse;
  const isBack = health && outage.hasChildNodes();
  if (fault?.status === 401) {
    fill(outage);
    return askForToken();
  }
  const since = lastHeard ? ` since ${date(lastHeard, CLOCK)}` : "";
  const text = fault && `No word from the daemon${since}. This page may be out of date. Trying again…`;
  if (outage.textContent !== (text ?? "")) fill(outage, text);
  top.classList.toggle("alarmed", health?.checks.some(({ state }) => state === "fault") ?? false);
  if (health && (current?.hasFailed || (isBack && main.inert))) reload();
});

function useTheme(theme) {
  if (theme) document.documentElement.style.colorScheme = localStorage.theme = theme;
}

document.getElementById("theme").addEventListener("click", () => {
  const theme = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  useTheme(theme === "dark" ? "light" : "dark");
});
document.getElementById("log-out").addEventListener("click", () => post("logout").then(askForToken));

// Every action's fault ends here.
addEventListener("unhandledrejection", (event) => {
  const { name, status, message } = event.reason;
  if (name === "AbortError" || status !== undefined) event.preventDefault();
  if (status === 401) askForToken();
  else if (name !== "AbortError") toast(message);
  if (status === 0) takePulse();
});
// A message dropped beside its target would otherwise be opened by the browser.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("hashchange", (event) => {
  if (event.newURL) toast(); // its buttons are about the page that was left
  return route();
});
history.scrollRestoration = "manual";
useTheme(localStorage.theme);
start();
