// A form in front of the page, which shows its own faults and cannot be sent twice.

import { button, el, fill } from "./dom.js";

/**
 * `submit()` does the work, and the dialog closes when that ends well. Without a `verb`, there is nothing to submit
 * until `offer` gives one.
 */
export function openDialog(title, content, { verb = null, submit } = {}) {
  const problem = el("p.problem", { role: "alert" });
  const go = el("button.primary");
  const cancel = button("", () => dialog.close(), "Cancel");
  const fields = el("fieldset", {}, content, problem, el("div.actions", {}, cancel, go));

  function offer(text) {
    fill(go, text).hidden = !text;
    fill(cancel, text ? "Cancel" : "Close");
  }

  /** Run a step of the dialog, and say whether it ended well. */
  async function attempt(step) {
    fill(problem);
    try {
      await step();
      return true;
    } catch (error) {
      if (error.status === 401) throw error;
      fill(problem, error.message);
      return false;
    }
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (go.hidden || fields.disabled) return;
    fields.disabled = true;
    go.ariaBusy = "true";
    if (await attempt(submit)) dialog.close();
    fields.disabled = false;
    go.ariaBusy = null;
  }

  const form = el("form", { onsubmit }, el("h2", {}, title), fields);
  const dialog = el("dialog.card", { "aria-label": title, onclose: () => dialog.remove() }, form);
  offer(verb);
  document.querySelector("dialog")?.remove();
  document.body.append(dialog);
  dialog.showModal();
  return { offer, attempt };
}

export const field = (name, control) => el("label.field", {}, el("span", {}, name), control);
