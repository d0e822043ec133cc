// Everyone who got a message or a near-copy of it, other than as spam.

import { post } from "./api.js";
import { el, empty, fill } from "./dom.js";
import { badge, count } from "./format.js";
import { pagedList, receiptRow, recipientsOf } from "./list.js";

/**
 * Fills itself in, so that the page need not wait for the search. `own` is the message's receipt, if it has one.
 * `offer(copies)` gives buttons, once a copy has been found.
 */
export function nearCopies(about, signal, { own, offer } = {}) {
  const [people, tally, offered] = [el("p.people"), el("p.muted"), el("div.actions")];
  const section = el("section.copies", {}, el("h2", {}, "Who got it, and its near-copies"), people, tally, offered);
  const copies = [];

  function render(copy) {
    copies.push(copy);
    const forSome = copy.spam_for.length > 0 && copy.spam_for.length < copy.recipients.length;
    const now = ["now", badge(copy.now.verdict, copy.now.probability), forSome && `for ${recipientsOf(copy.spam_for)}`];
    return receiptRow(copy, el("span.now", {}, now));
  }

  function onChange() {
    if (offer && copies.length && !offered.hasChildNodes()) fill(offered, offer(copies));
    const reached = [...new Set([own, ...copies].filter(Boolean).flatMap(gotIt))].sort();
    const names = reached.map((name) => el("bdi", {}, name));
    fill(
      people,
      reached.length > 0 && [el("strong", {}, `Got past the filter to ${count(reached.length, "recipient")}:`), names],
    );
    const caught = copies.filter(({ now }) => now.verdict === "spam").length;
    fill(
      tally,
      copies.length > 0 && `Of ${count(copies.length, "message")} listed, ${caught} would now be called spam.`,
    );
  }

  const load = (after) => post("near-copies", { ...about, after }, signal);
  const whenEmpty = empty("No near-copies", "No other message like this one got past the filter.");
  pagedList({ load, render, onChange, whenEmpty, enough: 500 }).then((list) => section.append(list.element));
  return section;
}

function gotIt({ recipients, junked_for, undelivered }) {
  const spared = new Set([...junked_for, ...Object.keys(undelivered)]);
  return recipients.filter((user) => !spared.has(user));
}
