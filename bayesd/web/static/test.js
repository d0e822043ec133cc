import { get, post } from "./api.js";
import { nearCopies } from "./copies.js";
import { button, el, fill, heading, oneAtATime, prose } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { recallOffer } from "./recall.js";
import { outlookOf, teach, teachBar } from "./teach.js";

export async function testPage(visit) {
  const { signal } = visit;
  const { advice } = (await get("health", {}, signal)).status;
  const [result, fileName] = [el("div.result"), el("span.muted")];
  const source = el("textarea", {
    rows: 8,
    dir: "auto",
    spellcheck: "false",
    placeholder: "Paste a message's source or just its text, or drop an .eml file anywhere on this page",
    "aria-label": "Message",
    "data-focus": true,
    oninput: () => use(null),
  });
  const user = el("input", {
    placeholder: "Recipient (optional)",
    "aria-label": "Recipient",
    oninput: () => use(input.file),
  });
  const picker = el("input", { type: "file", hidden: true, onchange: () => take(picker.files[0]) });
  let input = { file: null }; // a new object for every change, so that a result can tell that it is out of date

  /** A result, and so its buttons, must never outlast the input that it is about. */
  function use(file) {
    input = { file };
    fill(fileName, file?.name);
    fill(result);
  }

  async function judge() {
    const tested = input;
    const question = { message: tested.file ? await tested.file.arrayBuffer() : source.value, user: user.value.trim() };
    const { message } = question;
    const outlook = async () => outlookOf(await post("score", { ...question, resent: true }, signal));
    const report = oneAtATime((label) =>
      teach(label, { message }, { outlook, onUndone: draw }).then(() => draw(label)),
    );

    async function draw(label) {
      const explanation = await post("explain", question, signal);
      if (tested !== input) return;
      fill(
        result,
        evidenceView(explanation, teachBar(report)),
        label === "spam" && nearCopies({ message }, signal, { offer: recallOffer }),
      );
    }

    await draw();
  }

  function take(file) {
    if (!file) return;
    use(file);
    source.value = picker.value = "";
    return judge();
  }

  function onsubmit(event) {
    event.preventDefault();
    return judge();
  }

  visit.listen(window, "drop", (event) => visit.isShown && take(event.dataTransfer.files[0]));
  visit.keep();
  const choose = button("", () => picker.click(), "Choose a file");
  return [
    heading("Test a message", "See its verdict and the evidence. Nothing is kept unless you teach it."),
    advice && el("p.card.notice", {}, prose(advice)),
    el(
      "form.card.paste",
      { onsubmit },
      source,
      el("div.actions", {}, el("button.primary", {}, "Test"), choose, picker, fileName, user),
    ),
    result,
  ];
}
