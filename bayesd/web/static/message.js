// One message: as it was scanned, or as a lesson keeps it.

import { get, post } from "./api.js";
import { nearCopies } from "./copies.js";
import { bindKeys, button, el, fact, fill, heading, select } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { badge, date, teacher } from "./format.js";
import { labelKeys, teach, teachBar } from "./teach.js";

const NOBODY = "<>"; // stands for a recipient whose address names no user

export async function messagePage({ id, signal }) {
  const page = el("div");
  let user = null;

  async function draw() {
    const receipt = await get(`receipts/${encodeURIComponent(id)}`, {}, signal);
    const users = receipt.recipients.filter((name) => name !== NOBODY);
    user ??= users.length === 1 ? users[0] : "";
    const explanation = await post("explain", { id, user }, signal);
    const viewers = [["", "For the site"], ...users.map((name) => [name, `For ${name}`])];
    const onchange = (event) => {
      user = event.target.value;
      return draw().then(() => page.querySelector("select").focus());
    };
    const isOurs = receipt.labels.some((lesson) => lesson.user === null);
    const actions = teachBar(report, isOurs && button("", () => report(null), "Forget"));
    fill(
      page,
      heading("Message", null, actions),
      receiptFacts(receipt),
      evidenceView(explanation, viewers.length > 1 && select({ "aria-label": "Whose verdict", onchange }, viewers, user)),
      receipt.labels.some(({ label }) => label === "spam") && nearCopies({ id }, signal),
    );
  }

  const report = (label) => teach(label, { id }).then(draw);
  await draw();
  bindKeys(signal, labelKeys(report));
  return page;
}

function receiptFacts(receipt) {
  const labels = receipt.labels.map((lesson) => `${lesson.label} by ${teacher(lesson)}`);
  return el(
    "dl.card.facts.receipt",
    {},
    fact("When scanned", badge(receipt.verdict, receipt.probability)),
    fact("Received", `${date(receipt.time, { dateStyle: "medium", timeStyle: "short" })}, by ${receipt.protocol}`),
    fact("To", receipt.recipients.join(", ") || "Not known"),
    fact("Labelled", labels.join(", ") || "Not yet"),
    fact("Id", el("code", {}, receipt.id)),
  );
}

export async function lessonPage({ id, options: { user, label }, signal }) {
  const explanation = await post("explain", { lesson: id, user }, signal);
  return [
    heading("Lesson", "The message as the ledger keeps it, scored for whoever gave the lesson."),
    evidenceView(explanation),
    label === "spam" && nearCopies({ lesson: id }, signal),
  ];
}
