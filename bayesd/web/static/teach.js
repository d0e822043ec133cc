// Giving the operator's word on a message.

import { get, post, undoLessons } from "./api.js";
import { button, el, toast } from "./dom.js";
import { capital, percent } from "./format.js";

const LABELS = ["spam", "ham"];

/** `about` is `{id}` or `{message}`. A null label withdraws the word. `offers` go in the toast if anything changed. */
export async function teach(label, about, ...offers) {
  const { outcome, before, after } = await post(label ? "learn" : "forget", { ...about, label });
  const change = `Probability of spam: ${percent(before.probability)} → ${percent(after.probability)}`;
  if (outcome === "unchanged") toast(label ? `Already labelled ${label}.` : "You had not labelled it.");
  else toast(el("span", {}, label ? `Learned as ${label}. ` : "Forgotten. ", change), offers);
}

/** Undo the operator's latest lesson on a scanned message. */
export async function takeBack(id) {
  const { labels } = await get(`receipts/${id}`);
  const lesson = labels.find(({ user }) => user === null);
  if (lesson) await undoLessons([lesson.stamp]);
  toast(lesson ? "Undone." : "It has no label of yours.");
}

export function labelButtons(choose) {
  return LABELS.map((label) => button(`.label.${label}`, () => choose(label), capital(label)));
}

export function teachBar(choose, ...more) {
  return el("div.actions", {}, el("span.muted", {}, "Teach as"), labelButtons(choose), more);
}

/** `s` and `h`. A key that is held down must not label a whole queue. */
export function labelKeys(choose) {
  return Object.fromEntries(LABELS.map((label) => [label[0], (event) => event.repeat || choose(label)]));
}
