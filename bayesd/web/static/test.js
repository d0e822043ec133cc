import { get, post } from "./api.js";
import { nearCopies } from "./copies.js";
import { button, el, fill, heading, prose } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { teach, teachBar } from "./teach.js";

export async function testPage({ signal }) {
  const { advice } = await get("status", {}, signal);
  const result = el("div.result");
  const source = el("textarea", {
    rows: 8,
    spellcheck: "false",
    placeholder: "Paste a message's source, with its headers, or drop an .eml file anywhere on this page",
    "aria-label": "Message",
    "data-focus": true,
    oninput: () => fill(fileName, (file = null)),
  });
  const user = el("input", { placeholder: "Recipient (optional)", "aria-label": "Recipient" });
  const picker = el("input", { type: "file", hidden: true, onchange: () => take(picker.files[0]) });
  const fileName = el("span.muted");
  let file = null; // sent as it is, since text would spoil 8-bit mail

  async function judge(message, label = null) {
    const explanation = await post("explain", { message, user: user.value.trim() }, signal);
    const report = (word) => teach(word, { message }).then(() => judge(message, word));
    fill(result, evidenceView(explanation, teachBar(report)), label === "spam" && nearCopies({ message }, signal));
  }

  async function take(chosen) {
    if (!chosen) return;
    file = await chosen.arrayBuffer();
    source.value = picker.value = "";
    fill(fileName, chosen.name);
    await judge(file);
  }

  function onsubmit(event) {
    event.preventDefault();
    return judge(file ?? source.value.trimStart());
  }

  addEventListener("drop", (event) => take(event.dataTransfer.files[0]), { signal });
  const choose = button("", () => picker.click(), "Choose a file");
  return [
    heading("Test a message", "See its verdict and the evidence. Nothing is kept unless you teach it."),
    advice && el("p.card.notice", {}, prose(advice)),
    el("form.card.paste", { onsubmit }, source, el("div.actions", {}, el("button.primary", {}, "Test"), choose, picker, fileName, user)),
    result,
  ];
}
