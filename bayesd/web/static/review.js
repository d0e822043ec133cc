import { get, post } from "./api.js";
import { el, empty, fill, heading, oneAtATime, pause, toast } from "./dom.js";
import { asRead } from "./evidence.js";
import { badge, number, subjectOf } from "./format.js";
import { pagedList, receiptRow } from "./list.js";
import { decisions, labelButtons, labelKeys, teach } from "./teach.js";
import { unlessHeld } from "./visit.js";

const PASSING_MS = 60; // a row that is only passed over is not worth explaining
const LINGER_MS = 500; // a clicked row keeps its place this long, so that a second click cannot hit the next one
const RESCORED = 50;
const MOST_COUNTED = 1000; // by the daemon
const KEYS = { "j k": "move", s: "spam", h: "ham", u: "undo", o: "open" };

export async function reviewPage(visit) {
  const { signal } = visit;
  const items = []; // {receipt, row}, in the queue's order. A row that has been decided is inert.
  const preview = el("aside.card.preview", { hidden: true, "aria-label": "The chosen message" });
  const tally = el("span");
  let [done, current, counted] = [[], null, 0];

  const waiting = () => items.filter(({ row }) => !row.inert);
  const itemOf = (id) => items.find(({ receipt }) => receipt.id === id);
  const following = (item) => items.slice(items.indexOf(item) + 1).find(({ row }) => !row.inert);
  const preceding = (item) => items.slice(0, items.indexOf(item)).findLast(({ row }) => !row.inert);

  function render(receipt) {
    if (itemOf(receipt.id)) return null;
    const row = receiptRow(
      receipt,
      labelButtons((label) => decide(item, label, LINGER_MS)),
    );
    const item = { receipt, row };
    for (const type of ["click", "focusin"]) {
      row.addEventListener(type, (event) => event.target.matches("button") || choose(item));
    }
    row.querySelector("a").addEventListener("click", (event) => {
      // With the preview in sight, a click reads the message there. Enter still opens it.
      if (event.detail === 1 && !event.ctrlKey && !event.metaKey && preview.offsetParent) event.preventDefault();
    });
    items.push(item);
    if (!current) choose(item);
    return row;
  }

  async function choose(item) {
    if (item === current) return;
    current?.row.removeAttribute("aria-current");
    current = item;
    preview.hidden = !item;
    if (!item) return;
    const { receipt, row } = item;
    row.ariaCurrent = "true";
    row.scrollIntoView({ block: "nearest" });
    fill(preview, el("h2", { dir: "auto" }, subjectOf(receipt)), el("p.muted", { dir: "auto" }, receipt.sender));
    await pause(PASSING_MS);
    if (item !== current) return;
    const explanation = await post("explain", { id: receipt.id }, signal);
    if (item === current)
      fill(preview, asRead(explanation), el("a", { href: `#/messages/${receipt.id}` }, "All the evidence"));
  }

  function showCount() {
    const left = counted - items.length + waiting().length;
    fill(tally, left > 0 && `${number(left)}${counted === MOST_COUNTED ? " or more" : ""} waiting. `);
  }

  /** Each lesson changes the scores of the rest. */
  async function rescore() {
    const start = Math.max(0, waiting().indexOf(current) - RESCORED / 5);
    const ids = waiting()
      .slice(start, start + RESCORED)
      .map(({ receipt }) => receipt.id);
    const scores = ids.length ? await get("scores", { ids: ids.join() }, signal) : {};
    for (const [id, { verdict, probability }] of Object.entries(scores)) {
      itemOf(id).row.querySelector(".badge").replaceWith(badge(verdict, probability));
    }
  }

  function decide(item, label, linger = 0) {
    if (!item || item.row.inert) return;
    item.linger = linger;
    const { id } = item.receipt;
    return teach(label, { id }, { offer: label === "spam" && el("a", { href: `#/messages/${id}` }, "Near-copies") });
  }

  /** The next key is about the next message, without waiting for the daemon. */
  async function takeOut(item) {
    if (item === current) choose(following(item) ?? preceding(item));
    item.row.inert = true;
    showCount();
    if (item.linger) await pause(item.linger);
    if (item.row.inert) item.row.remove();
    list.topUp();
  }

  function putBack(item) {
    item.row.inert = false;
    list.rows.insertBefore(item.row, following(item)?.row ?? null);
    showCount();
    list.topUp();
    choose(item);
  }

  visit.listen(decisions, "decided", ({ detail: decision }) => {
    const item = itemOf(decision.id);
    if (!item) return;
    done = decision.label ? [...done, decision] : done.filter(({ id }) => id !== decision.id);
    (decision.label ? takeOut : putBack)(item);
    decision.answer.then(rescore, () => {});
  });
  visit.listen(decisions, "reverted", ({ detail: decision }) => {
    if (!done.includes(decision)) return;
    done = done.filter((each) => each !== decision);
    if (!done.some(({ id }) => id === decision.id)) putBack(itemOf(decision.id));
    decision.answer.then(rescore, () => {});
  });

  /** A decision stays the last until it is really undone, so an impatient second `u` cannot reach the one before. */
  const undo = oneAtATime(async () => {
    const last = done.at(-1);
    if (!last) return toast("There is nothing to undo.");
    await last.undo();
    done = done.filter((each) => each !== last);
  });

  const list = await pagedList({
    load: (after) => get("review", { after }, signal),
    render,
    onChange: (page) => {
      counted = page.count ?? counted;
      showCount();
      rescore();
    },
    whenEmpty: empty("Nothing to review", "Mail that the filter is not sure of waits here until someone labels it."),
  });
  visit.keep();
  visit.bindKeys({
    j: () => choose(following(current) ?? current),
    k: () => choose(preceding(current) ?? current),
    ...labelKeys((label) => decide(current, label)),
    u: unlessHeld(undo),
    o: () => current?.row.querySelector("a").click(),
  });
  const hints = Object.entries(KEYS).map(([keys, name]) =>
    el(
      "span",
      {},
      keys.split(" ").map((key) => el("kbd", {}, key)),
      name,
    ),
  );
  return [
    heading("Review", [tally, "Unlabelled mail that was in doubt, with its score now."], el("div.keys", {}, hints)),
    el("div.review", {}, list.element, preview),
  ];
}
