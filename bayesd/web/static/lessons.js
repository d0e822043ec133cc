import { accountsCard, nameOf, PERIODS, sinceOf, sourceOf } from "./accounts.js";
import { get, post, postJson, query } from "./api.js";
import { nearCopies } from "./copies.js";
import { action, el, empty, fact, fill, heading, pause, select, toast } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { badge, count, date, MOMENT, ROUTES, subjectOf, teacher, when } from "./format.js";
import { filterForm, pagedList, searchField, summary } from "./list.js";
import { recallOffer } from "./recall.js";

const TALLY_MS = 2000; // the list waits this long for the tally above it, so that rows seldom move

export async function lessonsPage(visit) {
  const { search = "", user = "", operator = "", route = "", days = "" } = visit.options;
  const filter = { search, user, operator, route, since: sinceOf(days) };
  const accounts = el("div.tally");

  async function drawAccounts() {
    const tallies = await get("accounts", filter, visit.signal);
    fill(accounts, accountsCard(tallies, { route, days }));
  }

  async function undo(lesson, row) {
    const question = `Undo this lesson by ${teacher(lesson)} on “${subjectOf(lesson)}”?`;
    if (!confirm(`${question} The model will be as if it had never been given.`)) return;
    const { undone } = await postJson("undo", { lessons: [lesson.stamp] });
    row.remove();
    toast(undone ? `${count(undone, "lesson")} undone.` : "That lesson had already been undone.");
    list.topUp();
    await drawAccounts();
  }

  function render(lesson) {
    const source = el(
      "span.source",
      {},
      el("bdi", {}, lesson.user ?? (lesson.route === "auto" ? "The filter" : "Operator")),
      el("span.muted", {}, ROUTES[lesson.route]),
    );
    const extras = el(
      "div.extras",
      {},
      source,
      action("", () => undo(lesson, row), "Undo"),
    );
    const about = lesson.has_message
      ? summary(`#/lessons/${lesson.stamp}`, lesson)
      : el("span.summary.muted", {}, "The message is no longer kept");
    const row = el("li.row", {}, badge(lesson.label ?? "forget"), about, extras, when(lesson.time));
    return row;
  }

  const isFiltered = Object.values(filter).some(Boolean);
  const list = await pagedList({
    load: (after) => get("lessons", { ...filter, after }, visit.signal),
    render,
    whenEmpty: empty("No lessons", isFiltered ? "None matches." : "Each report of spam or ham will be listed here."),
  });
  if (!list.isRefused) await Promise.race([drawAccounts(), pause(TALLY_MS)]);
  visit.keep();
  const chip = el(
    "a.chip",
    { href: `#/lessons?${query({ route, days })}`, title: "Show everybody's" },
    el("bdi", {}, nameOf({ user })),
    "✕",
  );
  return [
    route === "auto"
      ? heading(
          "Lessons",
          "What the filter taught itself from mail that nobody reported.",
          el("a", { href: "#/lessons" }, "What people taught it"),
        )
      : heading(
          "Lessons",
          "What people taught the filter, newest first.",
          el("a", { href: "#/lessons?route=auto" }, "What it taught itself"),
        ),
    filterForm(
      "lessons",
      user || operator
        ? [
            chip,
            Object.entries({ user, operator }).map(([name, value]) => el("input", { type: "hidden", name, value })),
          ]
        : searchField("search", search, "All or part of a user's address", visit),
      select({ name: "route", "aria-label": "Route" }, [["", "Any route"], ...Object.entries(ROUTES)], route),
      select({ name: "days", "aria-label": "Period" }, PERIODS, days),
    ),
    accounts,
    list.element,
  ];
}

export async function lessonPage({ id, signal }) {
  const lesson = await get(`lessons/${encodeURIComponent(id)}`, {}, signal);
  const explanation = await post("explain", { lesson: id, user: lesson.user }, signal);
  const others = `#/lessons?${query(sourceOf(lesson))}`;
  return [
    heading("Lesson", "The message as the ledger keeps it, scored for whoever gave the lesson."),
    el(
      "dl.card.facts.receipt",
      {},
      fact("Label", badge(lesson.label ?? "forget")),
      fact("By", el("a", { href: others }, el("bdi", {}, teacher(lesson)))),
      fact("Route", ROUTES[lesson.route]),
      fact("Given", date(lesson.time, MOMENT)),
    ),
    evidenceView(explanation),
    lesson.label === "spam" && nearCopies({ lesson: id }, signal, { offer: recallOffer }),
  ];
}
