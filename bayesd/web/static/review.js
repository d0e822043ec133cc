import { get, post } from "./api.js";
import { bindKeys, button, el, empty, fill, heading } from "./dom.js";
import { asRead } from "./evidence.js";
import { pagedList, receiptRow } from "./list.js";
import { labelButtons, labelKeys, takeBack, teach } from "./teach.js";

const PASSING_MS = 60; // a row that is only passed over is not worth explaining
const KEYS = { "j k": "move", s: "spam", h: "ham", u: "undo", o: "open" };

export async function reviewPage({ signal }) {
  const receipts = new Map(); // by row
  const done = [];
  const preview = el("aside.card.preview", { hidden: true, "aria-label": "The chosen message" });
  let current = null;

  function render(receipt) {
    const row = receiptRow(receipt, labelButtons((label) => decide(row, label)));
    for (const type of ["click", "focusin"]) {
      row.addEventListener(type, (event) => event.target.matches("button") || choose(row));
    }
    row.querySelector("a").addEventListener("click", (event) => {
      // With the preview in sight, a click reads the message there. Enter still opens it.
      if (event.detail === 1 && !event.ctrlKey && !event.metaKey && preview.offsetParent) event.preventDefault();
    });
    receipts.set(row, receipt);
    if (!current) choose(row);
    return row;
  }

  async function choose(row) {
    if (row === current) return;
    current?.removeAttribute("aria-current");
    current = row;
    preview.hidden = !row;
    if (!row) return;
    row.ariaCurrent = "true";
    row.scrollIntoView({ block: "nearest" });
    const { id } = receipts.get(row);
    preview.ariaBusy = "true";
    await new Promise((resolve) => setTimeout(resolve, PASSING_MS));
    if (row !== current) return;
    const explanation = await post("explain", { id }, signal);
    if (row !== current) return;
    preview.ariaBusy = null;
    fill(preview, asRead(explanation), el("a", { href: `#/messages/${id}` }, "All the evidence"));
  }

  /** The row goes at once, so that the next key is about the next message, and comes back if the lesson fails. */
  async function decide(row, label) {
    if (!row?.isConnected) return;
    const { id } = receipts.get(row);
    const next = row.nextElementSibling;
    const putBack = () => {
      list.rows.insertBefore(row, next?.isConnected ? next : null);
      list.topUp();
      choose(row);
    };
    if (row === current) choose(next ?? row.previousElementSibling);
    row.remove();
    const copies = label === "spam" && el("a", { href: `#/messages/${id}` }, "Near-copies");
    const decision = { id, putBack, taught: teach(label, { id }, button(".quiet", undo, "Undo"), copies) };
    done.push(decision); // before the answer, or a quick undo would take back the one before
    try {
      await decision.taught;
    } catch (error) {
      if (done.includes(decision)) done.splice(done.indexOf(decision), 1);
      putBack();
      throw error;
    }
    list.topUp();
  }

  async function undo() {
    const last = done.pop();
    if (!last) return;
    await last.taught;
    await takeBack(last.id);
    if (!signal.aborted) last.putBack();
  }

  const list = await pagedList({
    load: (after) => get("review", { after }, signal),
    render,
    whenEmpty: empty("Nothing to review", "Mail that the filter is not sure of waits here until someone labels it."),
  });
  const move = (direction) => () => choose(current?.[direction] ?? current);
  bindKeys(signal, {
    j: move("nextElementSibling"),
    k: move("previousElementSibling"),
    ...labelKeys((label) => decide(current, label)),
    u: undo,
    o: () => current?.querySelector("a").click(),
  });
  const hints = Object.entries(KEYS).map(([keys, action]) =>
    el("span", {}, keys.split(" ").map((key) => el("kbd", {}, key)), action),
  );
  return [
    heading("Review", "Mail that nobody has labelled, the most uncertain first.", el("div.keys", {}, hints)),
    el("div.review", {}, list.element, preview),
  ];
}
