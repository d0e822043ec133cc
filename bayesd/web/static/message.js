// One scanned message: who got it and why, its evidence, and all that can be done about it.

import { get, post } from "./api.js";
import { nearCopies } from "./copies.js";
import { action, button, card, el, fact, fill, heading, oneAtATime, select, toast } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { badge, date, MOMENT, subjectOf, teacher } from "./format.js";
import { recallDialog } from "./recall.js";
import { realUsers, recipientList } from "./recipients.js";
import { ruleDialog } from "./rule-dialog.js";
import { labelKeys, outlookFor, teach, teachBar } from "./teach.js";

export async function messagePage(visit) {
  const { id, signal } = visit;
  const page = el("div.scanned");
  const setup = await get("setup", {}, signal);
  let [receipt, user, drawn] = [null, null, 0];

  async function draw() {
    const turn = ++drawn;
    const latest = await get(`receipts/${encodeURIComponent(id)}`, {}, signal);
    const users = realUsers(latest);
    user ??= users.length === 1 ? users[0] : (users.find((name) => latest.junked_for.includes(name)) ?? "");
    const explanation = await post("explain", { id, user }, signal);
    if (turn !== drawn) return;
    receipt = latest;
    const viewers = [["", "For the site"], ...users.map((name) => [name, `For ${name}`])];
    const onchange = (event) => {
      user = event.target.value;
      return draw().then(() => page.querySelector("select").focus());
    };
    const isOurs = receipt.labels.some((lesson) => lesson.user === null);
    const jobs = el(
      "div.actions",
      {},
      button("", () => setRule("allow"), "Allow sender…"),
      button("", () => setRule("block"), "Block sender…"),
      button("", () => recallDialog(id, setup, draw), "Recall…"),
    );
    fill(
      page,
      heading(
        "Message",
        el("bdi", {}, subjectOf(receipt)),
        teachBar(report, isOurs && action("", () => report(null), "Forget")),
      ),
      receiptFacts(receipt),
      card("Recipients", recipientList(receipt, rescue), jobs),
      evidenceView(
        explanation,
        viewers.length > 1 && select({ "aria-label": "Whose verdict", onchange }, viewers, user),
      ),
      nearCopies({ id }, signal, { own: receipt }),
    );
  }

  const report = oneAtATime((label) => teach(label, { id }, { onUndone: draw }).then(draw));

  function setRule(kind, chosen = user) {
    const sender = receipt.address ?? (kind === "block" ? receipt.envelope_sender : null) ?? "";
    const options = {
      users: realUsers(receipt),
      isAuthenticated: receipt.authenticated,
      outlook: () => outlookFor(id),
    };
    ruleDialog({ action: kind, sender, user: chosen }, setup, draw, options);
  }

  async function rescue(owner) {
    await teach("ham", { id }, { isQuiet: true });
    const whereabouts = await moveOutOfJunk(receipt, owner, setup).catch(
      (error) => `The copy was not moved. ${error.message}`,
    );
    const allow = button(".quiet", () => setRule("allow", owner), "Allow sender…");
    toast(el("span", {}, `Learned as ham. ${whereabouts} `, await outlookFor(id)), allow);
    await draw();
  }

  await draw();
  visit.bindKeys(labelKeys(report));
  return page;
}

/** Says what became of the copy. */
async function moveOutOfJunk({ id, undelivered }, user, setup) {
  if (Object.hasOwn(undelivered, user)) return "It was not delivered, so it has to be sent again.";
  if (!setup.can_move_mail || !user) return "The copy is still where it was filed, so ask its owner to look in Junk.";
  const { moved, faults } = await post("rescue", { id, user });
  if (faults.length) return `The copy was not moved: ${faults[0]}.`;
  return moved.length ? `Moved to the inbox of ${user}.` : "No copy is in Junk.";
}

function receiptFacts(receipt) {
  const labels = receipt.labels.map((lesson) => `${lesson.label} by ${teacher(lesson)}`);
  const verdicts = [...new Set(receipt.judgements.map(({ delivered_as }) => delivered_as))];
  const probability = verdicts.length === 1 ? receipt.probability : undefined;
  return el(
    "dl.card.facts.receipt",
    {},
    fact(
      "When scanned",
      verdicts.map((verdict) => badge(verdict, probability)),
    ),
    fact("Received", `${date(receipt.time, MOMENT)}, by ${receipt.protocol}`),
    receipt.envelope_sender && fact("Envelope sender", el("bdi", {}, receipt.envelope_sender)),
    fact("Labelled", labels.join(", ") || "Not yet"),
    fact("Id", el("code", {}, receipt.id)),
  );
}
