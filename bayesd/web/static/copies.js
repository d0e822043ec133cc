// After a report of spam: the near-copies that had already been delivered.

import { post } from "./api.js";
import { el, empty, fill } from "./dom.js";
import { badge, count } from "./format.js";
import { pagedList, receiptRow, recipientsOf } from "./list.js";

/** Fills itself in, so that the page need not wait for the search. */
export function nearCopies(about, signal) {
  const tally = el("p.muted");
  const section = el("section.copies", {}, el("h2", {}, "Delivered near-copies"), tally);
  const copies = [];

  function render(copy) {
    copies.push(copy);
    const forSome = copy.spam_for.length > 0 && copy.spam_for.length < copy.recipients.length;
    const now = ["now", badge(copy.now.verdict, copy.now.probability), forSome && `for ${recipientsOf(copy.spam_for)}`];
    return receiptRow(copy, el("span.now", {}, now));
  }

  function onChange() {
    const caught = copies.filter(({ now }) => now.verdict === "spam").length;
    const text = `Of ${count(copies.length, "message")} listed, ${caught} would now be called spam.`;
    fill(tally, copies.length > 0 && text);
  }

  const load = (after) => post("near-copies", { ...about, after }, signal);
  const whenEmpty = empty("None", "No other message like this one got past the filter.");
  pagedList({ load, render, onChange, whenEmpty }).then((list) => section.append(list.element));
  return section;
}
