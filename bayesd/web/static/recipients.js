// What happened to each recipient's copy of a message, why, and what the next such message would get.

import { action, el, shortList } from "./dom.js";
import { badge, decider } from "./format.js";

const NOBODY = "<>"; // stands for a recipient whose address names no user
const MOST_SHOWN = 6;

export const realUsers = (receipt) => receipt.recipients.filter((name) => name !== NOBODY);

/** `rescue(user)` is offered for each copy that was junked. */
export function recipientList(receipt, rescue) {
  const isTroubled = ({ user, delivered_as }) => delivered_as === "spam" || Object.hasOwn(receipt.undelivered, user);
  const troubledFirst = receipt.judgements.toSorted((one, other) => isTroubled(other) - isTroubled(one));
  return shortList("ul.recipients", troubledFirst, MOST_SHOWN, (each) => recipientRow(receipt, each, rescue));
}

function recipientRow({ undelivered }, { user, delivered_as, then, next }, rescue) {
  const isOwn = delivered_as === then.verdict;
  const why = isOwn ? decider(then.by) : `${then.verdict} for them, but one copy went to all`;
  const verdict = (name, shown, reason) =>
    el("div.verdict", {}, el("span.muted", {}, name), shown, el("small.muted", {}, reason));
  const reply = Object.hasOwn(undelivered, user) && undelivered[user];
  return el(
    "li",
    {},
    el("bdi.who", {}, user ?? "Recipient not known"),
    verdict("Then", badge(delivered_as, isOwn ? then.probability : undefined), why),
    verdict("Next", badge(next.verdict, next.probability), decider(next.by)),
    delivered_as === "spam" && action("", () => rescue(user), "Rescue"),
    reply &&
      el(
        "p.problem",
        {},
        reply.startsWith("4") ? "Deferred, and not tried again yet: " : "Refused: ",
        el("bdi", {}, reply),
      ),
  );
}
