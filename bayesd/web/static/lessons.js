import { get, query, undoLessons } from "./api.js";
import { button, el, empty, heading, select, toast } from "./dom.js";
import { badge, count, teacher, when } from "./format.js";
import { filterForm, pagedList, searchField, summary } from "./list.js";

const ROUTES = {
  imap: "Folder move",
  mail: "Forwarded",
  api: "API",
  dashboard: "Dashboard",
  cli: "Command",
  spamd: "spamc",
  milter: "Outgoing mail", implied: "Answered, flagged or filed",
};

export async function lessonsPage({ options: { user = "", route = "" }, signal }) {
  const listed = new Map(); // rows by stamp

  async function undo(stamps, question) {
    if (!confirm(`${question} The model will be as if the lesson had never been given.`)) return;
    const { undone } = await undoLessons(stamps);
    for (const stamp of stamps) {
      listed.get(stamp).remove();
      listed.delete(stamp);
    }
    toast(`${count(undone, "lesson")} undone.`);
    onChange();
    list.topUp();
  }

  function render(lesson) {
    const href = `#/lessons/${lesson.stamp}?${query({ user: lesson.user, label: lesson.label })}`;
    const source = el("span.source", {}, el("bdi", {}, lesson.user ?? "Operator"), el("span.muted", {}, ROUTES[lesson.route]));
    const undoIt = button("", () => undo([lesson.stamp], `Undo this lesson by ${teacher(lesson)}?`), "Undo");
    const extras = el("div.extras", {}, source, undoIt);
    const row = el("li.row", {}, badge(lesson.label ?? "forget"), summary(href, lesson), extras, when(lesson.time));
    listed.set(lesson.stamp, row);
    return row;
  }

  const undoAll = button("", () => undo([...listed.keys()], `Undo each of the ${listed.size} lessons listed?`));
  const onChange = () => {
    undoAll.hidden = !(user || route) || listed.size < 2;
    undoAll.textContent = `Undo these ${listed.size}`;
  };
  const list = await pagedList({
    load: (after) => get("lessons", { user, route, after }, signal),
    render,
    onChange,
    whenEmpty: empty("No lessons", user || route ? "None matches." : "Each report of spam or ham will be listed here."),
  });
  const input = searchField("user", user, "A user's whole address", signal);
  const routes = select({ name: "route", "aria-label": "Route" }, [["", "Any route"], ...Object.entries(ROUTES)], route);
  return [
    heading("Lessons", "All that the filter has been taught, newest first.", undoAll),
    filterForm("lessons", input, routes),
    list.element,
  ];
}
