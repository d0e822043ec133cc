// Numbers, times and verdicts as people read them.

import { query } from "./api.js";
import { el } from "./dom.js";

export const number = (value) => value.toLocaleString();

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

export const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;

export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

export const teacher = ({ user, route }) => user ?? (route === "auto" ? "the filter itself" : "the operator");

export const ROUTES = {
  imap: "Folder move",
  mail: "Forwarded",
  api: "API",
  dashboard: "Dashboard",
  cli: "Command",
  spamd: "spamc",
  milter: "Outgoing mail",
  implied: "Answered or filed",
  trap: "Spam trap",
  auto: "Self-taught",
};

const DECIDERS = { reply: "a reply to their own mail", correspondent: "a known correspondent" };

/** What decided a verdict, from a score's `by`. */
export function decider(by) {
  if (!by) return "the site's model";
  if (by.startsWith("lesson ")) return el("a", { href: `#/lessons/${by.split(" ")[1]}` }, "a lesson on a like message");
  const [, sender] = by.match(/ rule: (?:allow|block) (\S+)/) ?? [];
  if (by.includes(" rule: ")) return el("a", { href: `#/rules?${query({ search: sender })}` }, by);
  return DECIDERS[by] ?? by;
}

export const subjectOf = (item) => item.subject || "(no subject)";

/** Never 0% or 100%: the filter is not certain. */
export function percent(probability) {
  if (probability > 0.999) return ">99.9%";
  if (probability < 0.001) return "<0.1%";
  return `${(probability * 100).toFixed(probability > 0.99 || probability < 0.01 ? 1 : 0)}%`;
}

export function bytes(size) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(size) / 10)));
  const value = size / 1024 ** power;
  return `${value.toFixed(value < 10 && power ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export const CLOCK = { hour: "numeric", minute: "2-digit" };
export const MOMENT = { dateStyle: "medium", timeStyle: "short" };
export const DAY = { month: "short", day: "numeric" };

export const date = (seconds, parts) => new Date(seconds * 1000).toLocaleString(undefined, parts);

export function when(seconds) {
  const isToday = date(seconds, { dateStyle: "short" }) === date(Date.now() / 1000, { dateStyle: "short" });
  return el("time", { title: date(seconds) }, date(seconds, isToday ? CLOCK : { ...DAY, ...CLOCK }));
}

export function badge(verdict, probability) {
  const chance = probability !== undefined && el("small", { title: "Probability of spam" }, percent(probability));
  return el(`span.badge.${verdict}`, {}, capital(verdict), chance);
}
