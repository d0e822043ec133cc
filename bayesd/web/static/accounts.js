// Lessons counted by who gave them, and undoing all of one account's after a preview.

import { get, post, query } from "./api.js";
import { field, openDialog } from "./dialog.js";
import { button, card, el, fill, select, shortList, toast } from "./dom.js";
import { badge, count, date, MOMENT, number, ROUTES, subjectOf } from "./format.js";
import { reload } from "./visit.js";

export const PERIODS = [
  ["", "Any time"],
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
];
const MOST_SHOWN = 5;

export const sinceOf = (days) => Number(days) > 0 && Math.floor(Date.now() / 1000 - days * 86400);

/** The filter that finds the lessons of whoever gave this one. */
export const sourceOf = ({ user, route }) => (route === "auto" ? { route } : { user, operator: !user });

export function nameOf({ user, route }) {
  return user || (route === "auto" ? "The filter itself" : `Operator${route ? `: ${ROUTES[route] ?? route}` : ""}`);
}

const labelsOf = ({ spam, ham }) => `${number(spam)} spam and ${number(ham)} ham in force`;

/** `route` and `days` are the page's own filters, which also bound an undo. */
export function accountsCard({ items, count: all, total }, { route, days }) {
  if (!items.length) return null;

  function render(tally) {
    const choice = { ...sourceOf(tally), route: tally.route ?? route };
    const figure = (value, name) => el("span", {}, el("b", {}, number(value)), ` ${name}`);
    return el(
      "li",
      {},
      el("a", { href: `#/lessons?${query({ ...choice, days })}` }, el("bdi", {}, nameOf(tally))),
      el(
        "span.figures",
        {},
        figure(tally.spam, "spam"),
        figure(tally.ham, "ham"),
        figure(tally.mistakes, "against the verdict"),
      ),
      button("", () => undoDialog(choice, days), "Undo all…"),
    );
  }

  const more = all > items.length ? ` Search for the ${number(all - items.length)} that are not listed.` : "";
  const summary = `${count(total.lessons, "lesson")} from ${count(all, "source")}: ${labelsOf(total)}.${more}`;
  return card("Who taught it", el("p.muted", {}, summary), shortList("ul.accounts", items, MOST_SHOWN, render));
}

/** It undoes the lessons that the preview counted, and none that came later. */
function undoDialog(choice, days) {
  const preview = el("div.undoing");
  const period = select({ onchange: () => look() }, PERIODS, days);
  let previewed = null;

  async function submit() {
    preview.append(el("p.muted", {}, "The filter is relearning without them. With many lessons that takes a minute."));
    const { undone } = await post("undo", previewed);
    toast(`${count(undone, "lesson")} undone.`);
    if (preview.isConnected) reload();
  }

  async function show() {
    const [chosen, wanted] = [period.value, { ...choice, since: sinceOf(period.value) }];
    const [{ total, through }, latest] = await Promise.all([get("accounts", wanted), get("lessons", wanted)]);
    if (chosen !== period.value) return;
    previewed = { ...wanted, through };
    dialog.offer(through && `Undo ${count(total.lessons, "lesson")}`);
    if (!through) return fill(preview, el("p", {}, "No lesson was given in that time."));
    const line = (lesson) => el("li", {}, badge(lesson.label ?? "forget"), el("bdi", {}, subjectOf(lesson)));
    const by = choice.user && choice.route ? ` by the route “${ROUTES[choice.route]}”` : "";
    fill(
      preview,
      el(
        "p",
        {},
        `${count(total.lessons, "lesson")}${by}, from ${date(total.first, MOMENT)} to ${date(total.last, MOMENT)}: ${labelsOf(total)}.`,
      ),
      el("ul", { "aria-label": "The latest" }, latest.items.slice(0, MOST_SHOWN).map(line)),
      el("p.muted", {}, "The model will be as if they had never been given. This cannot be taken back."),
    );
  }

  function look() {
    dialog.offer(null);
    fill(preview, el("p.muted", {}, "Counting…"));
    return dialog.attempt(show);
  }

  const who = el("p", {}, el("strong", {}, el("bdi", {}, nameOf(choice))));
  const dialog = openDialog("Undo lessons", [who, field("Given", period), preview], { submit });
  return look();
}
