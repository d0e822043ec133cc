// A message's extract, with the evidence for its verdict marked in it.

import { get } from "./api.js";
import { sum } from "./charts.js";
import { card, el } from "./dom.js";
import { badge, capital, date, decider, MOMENT, signed, subjectOf, teacher } from "./format.js";

const FOLDED = { links: "Links", headers: "Headers", markup: "Structure", signals: "Signals" };
const MOST_LISTED = 12;

const side = (weight) => (weight > 0 ? "spam" : "ham");

const story = ({ weight, spam, ham }) => `${signed(weight)} log-odds; seen in ${spam} spam and ${ham} ham`;

/** One field's text. Where pieces of evidence overlap, the stronger is shown. */
function highlighted({ extract, evidence, cut }, field) {
  const characters = [...extract[field]]; // offsets count code points, not UTF-16 units
  if (!characters.length) return el("span.muted", {}, `(no ${field})`);
  const owners = characters.map(() => null);
  for (const piece of evidence.toReversed()) {
    if (piece.field === field) owners.fill(piece, piece.start, piece.end);
  }
  const strongest = Math.abs(evidence[0]?.weight);
  const runs = [];
  for (let start = 0, end = 0; start < characters.length; start = end) {
    const piece = owners[start];
    while (end < characters.length && owners[end] === piece) end++;
    const text = characters.slice(start, end).join("");
    const strength = piece && Math.abs(piece.weight) > strongest / 3 ? "strong" : "weak";
    runs.push(piece ? el(`mark.${side(piece.weight)}.${strength}`, { title: story(piece) }, text) : text);
  }
  return [
    runs,
    cut.includes(field) && el("span.cut", {}, field === "text" ? " … (the filter reads no further)" : " …"),
  ];
}

/** What a reader of the message sees. */
export const asRead = (explanation) => [
  el("h2", { dir: "auto" }, highlighted(explanation, "subject")),
  el("p.muted", { dir: "auto" }, highlighted(explanation, "sender")),
  el("p.text", { dir: "auto" }, highlighted(explanation, "text")),
];

export function evidenceView(explanation, ...controls) {
  const folded = Object.entries(FOLDED).filter(([field]) => explanation.extract[field]);
  const message = el(
    "article.card.message",
    {},
    asRead(explanation),
    folded.map(([field, name]) =>
      el(
        "details",
        { open: explanation.evidence.slice(0, MOST_LISTED).some((piece) => piece.field === field) },
        el("summary", {}, name),
        el("pre", {}, highlighted(explanation, field)),
      ),
    ),
  );
  const title = ["Verdict now", badge(explanation.verdict, explanation.probability)];
  return el(
    "div.inspection",
    {},
    message,
    card(title, controls, explanation.by && decidedBy(explanation.by), weights(explanation)),
  );
}

/** A lesson is named by its message, once that has been looked up. */
function decidedBy(by) {
  const line = el("p.decider", {}, "Decided by ", decider(by));
  const describe = (lesson) =>
    line.append(
      `: ${lesson.label}, by ${teacher(lesson)}, on “`,
      el("bdi", {}, subjectOf(lesson)),
      `”, ${date(lesson.time, MOMENT)}`,
    );
  if (by.startsWith("lesson ")) get(`lessons/${by.split(" ")[1]}`).then(describe, () => {});
  return line;
}

function weights({ evidence, rest, log_odds }) {
  const weaker = evidence.slice(MOST_LISTED);
  const remainders = [
    { name: `${weaker.length} more, as marked`, weight: sum(weaker.map(({ weight }) => weight)) },
    ...rest,
  ].filter(({ weight }) => Math.abs(weight) >= 0.005);
  const listed = evidence.slice(0, MOST_LISTED);
  const widest = Math.max(...listed.map(({ weight }) => Math.abs(weight)));
  const pieces = listed.map((piece) =>
    el(
      "li",
      { title: story(piece) },
      el("bdi", {}, piece.text),
      el("small.muted", {}, piece.field),
      el(
        "span.gauge",
        {},
        el(`i.${side(piece.weight)}`, { style: { width: `${(50 * Math.abs(piece.weight)) / widest}%` } }),
      ),
      el("b", {}, signed(piece.weight)),
    ),
  );
  const line = (selector, name, weight) => el(selector, {}, el("span", {}, capital(name)), el("b", {}, signed(weight)));
  return el(
    "ul.weights",
    { "aria-label": "Evidence" },
    pieces,
    remainders.map(({ name, weight }) => line("li.muted", name, weight)),
    line("li.total", "log-odds of spam", log_odds),
  );
}
