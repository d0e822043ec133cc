// Moving a phish and its near-copies from their owners' folders to Junk, after a preview, and back.

import { get, post, postJson } from "./api.js";
import { openDialog } from "./dialog.js";
import { action, el, fill, prose, toast } from "./dom.js";
import { count, subjectOf } from "./format.js";

const TITLE = "Recall this message";
const copiesOf = (number) => count(number, "copy", "copies");

/** For a message that has no receipt at hand: a recall starts from the newest of its scanned near-copies. */
export const recallOffer = ([{ id }]) => action("", async () => recallDialog(id, await get("setup")), "Recall…");

export function recallDialog(id, setup, onChange = () => {}) {
  if (!setup.can_move_mail) return explainSetUp(id, setup);
  const preview = el("div.recall", {}, el("p.muted", {}, "Asking Dovecot who has it…"));
  const chosen = new Set();
  let copies = [];
  const idsOf = (test) => copies.filter((copy) => chosen.has(copy.id) && test(copy)).map((copy) => copy.id);
  const isRecall = () => copies.some((copy) => copy.can_recall && chosen.has(copy.id));
  const due = () => idsOf((copy) => (isRecall() ? copy.can_recall : copy.is_recalled));

  function update() {
    const { length } = due();
    dialog.offer(length > 0 && (isRecall() ? `Move ${copiesOf(length)} to Junk` : `Put ${copiesOf(length)} back`));
  }

  async function move(isToJunk, ids) {
    const { moved, faults } = await postJson(isToJunk ? "recall" : "recall/undo", { id, messages: [...new Set(ids)] });
    const done = isToJunk ? `Moved ${copiesOf(moved.length)} to Junk, as spam.` : `Put ${copiesOf(moved.length)} back.`;
    const undo =
      isToJunk &&
      moved.length > 0 &&
      action(
        ".quiet",
        () =>
          move(
            false,
            moved.map((copy) => copy.id),
          ),
        "Put back",
      );
    toast(el("span", {}, done, faults.length > 0 && ` ${count(faults.length, "fault")}: ${faults[0]}`), undo);
    onChange();
  }

  function messageItem(message) {
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](message.id);
      update();
    };
    const about = el(
      "span.summary",
      {},
      el("bdi.subject", {}, subjectOf(message)),
      el("bdi.muted", {}, message.sender),
    );
    const title = el("label.tick", {}, el("input", { type: "checkbox", checked: true, onchange }), about);
    const own = copies.filter((copy) => copy.id === message.id);
    return own.length > 0 && el("li", {}, title, own.map(copyLine));
  }

  const dialog = openDialog(TITLE, preview, { submit: () => move(isRecall(), due()) });
  return dialog.attempt(async () => {
    const found = await post("recall/preview", { id }).finally(() => fill(preview));
    ({ copies } = found);
    for (const message of found.messages) chosen.add(message.id);
    const accounts = count(new Set(copies.map(({ account }) => account)).size, "account");
    fill(
      preview,
      el("p", {}, `Found ${copiesOf(copies.length)} in ${accounts}. Nothing is deleted.`),
      el("ul", {}, found.messages.map(messageItem)),
      found.not_found.length > 0 && el("p.muted", {}, `No copy was found for ${found.not_found.join(", ")}.`),
      found.faults.map((fault) => el("p.problem", {}, fault)),
    );
    update();
  });
}

function copyLine({ account, folder, is_read, is_answered, is_recalled }) {
  const state = is_answered ? "answered or forwarded" : is_read ? "read" : "unread";
  const place = el("span.muted", {}, el("bdi", {}, folder), is_recalled && ", recalled", " · ");
  return el(
    "p.copy",
    {},
    el("bdi", {}, account),
    el("span", {}, place, el(is_read || is_answered ? "b.problem" : "span.muted", {}, state)),
  );
}

function explainSetUp(id, { commands }) {
  openDialog(TITLE, [
    el(
      "p",
      {},
      prose(
        "The dashboard can move mail once `dovecot.api_url` names Dovecot's HTTP API. Until then, run this as root on Dovecot's host:",
      ),
    ),
    el("code.command", {}, commands.recall.replace(" recall ID ", ` recall ${id} `)),
  ]);
}
