// Giving the operator's word on a message, and taking exactly that word back.

import { get, post, postJson } from "./api.js";
import { action, el, toast } from "./dom.js";
import { capital, decider, percent } from "./format.js";
import { recipientsOf } from "./list.js";
import { unlessHeld } from "./visit.js";

const LABELS = ["spam", "ham"];

/**
 * Sends "decided" as soon as a label is chosen, and "reverted" if that fails or is undone. Each has the decision as its
 * `detail`: `{id, label, answer, undo}`. So a list stays true when one of its messages is labelled on another page.
 */
export const decisions = new EventTarget();
const tell = (type, detail) => decisions.dispatchEvent(new CustomEvent(type, { detail }));
let latest = null;

/**
 * `about` is `{id}` or `{message}`. A null label withdraws the word. `outlook()` says what the next such message will
 * get, and `offer` goes beside that.
 */
export async function teach(label, about, { outlook = () => outlookFor(about.id), offer, onUndone, isQuiet } = {}) {
  const answer = post(label ? "learn" : "forget", { ...about, label });
  const decision = { id: about.id, label, answer, undo: () => undo(decision, onUndone) };
  tell("decided", (latest = decision));
  const { outcome, stamp } = await answer.catch((error) => {
    tell("reverted", decision);
    throw error;
  });
  if (isQuiet) return;
  const next = await outlook();
  if (decision !== latest || decision.undoing) return;
  const unchanged = label ? `Already labelled ${label}.` : "You had not labelled it.";
  const done = outcome === "unchanged" ? unchanged : label ? `Learned as ${label}.` : "Forgotten.";
  toast(el("span", {}, `${done} `, next), stamp && action(".quiet", decision.undo, "Undo"), offer);
}

/** It goes by the lesson's stamp, so no other lesson can be touched, and after a fault it can be tried again. */
function undo(decision, onUndone) {
  async function takeBack() {
    const { stamp } = await decision.answer;
    if (!stamp) return toast("That changed nothing, so there is nothing to undo.");
    toast("Undoing…");
    await postJson("undo", { lessons: [stamp] });
    toast("Undone.");
    tell("reverted", decision);
    onUndone?.();
  }
  decision.undoing ??= takeBack().catch((error) => {
    decision.undoing = null;
    throw error;
  });
  return decision.undoing;
}

/** What a message like this one would get if it came now, for these very recipients. Nothing, if that is not known. */
export async function outlookFor(id) {
  const receipt = await get(`receipts/${id}`).catch(() => null);
  if (!receipt) return null;
  const mildestFirst = receipt.judgements.toSorted((one, other) => one.next.log_odds - other.next.log_odds);
  const copies = receipt.protocol === "lmtp" ? mildestFirst : mildestFirst.slice(0, 1);
  const [usual, ...others] = Map.groupBy(copies, ({ next }) => next.verdict).values();
  const exceptions = others.map(
    (group) => `, but ${group[0].next.verdict} for ${recipientsOf(group.map(({ user }) => user))}`,
  );
  return outlookOf(usual.at(-1).next, exceptions, new Set(usual.map(({ next }) => next.by)).size === 1);
}

export function outlookOf({ verdict, probability, by }, exceptions = [], hasOneReason = true) {
  const reason = hasOneReason && [" (", by ? decider(by) : `${percent(probability)} probability of spam`, ")"];
  return [`The next such message will be ${verdict}`, reason, exceptions, "."];
}

export function labelButtons(choose) {
  return LABELS.map((label) => action(`.label.${label}`, () => choose(label), capital(label)));
}

export function teachBar(choose, ...more) {
  return el("div.actions", {}, el("span.muted", {}, "Teach as"), labelButtons(choose), more);
}

/** `s` and `h`. */
export const labelKeys = (choose) =>
  Object.fromEntries(LABELS.map((label) => [label[0], unlessHeld(() => choose(label))]));
