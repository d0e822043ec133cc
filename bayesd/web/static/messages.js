import { get } from "./api.js";
import { empty, heading, select } from "./dom.js";
import { capital } from "./format.js";
import { filterForm, pagedList, receiptRow, searchField } from "./list.js";

export async function messagesPage(visit) {
  const { search = "", verdict = "" } = visit.options;
  let opened = null;

  function render(receipt) {
    const row = receiptRow(receipt);
    row.addEventListener("click", () => (opened = { row, id: receipt.id }));
    return row;
  }

  /** The message may have been labelled on its own page. */
  async function refreshOpened() {
    if (!opened) return;
    const { row, id } = opened;
    const fresh = receiptRow(await get(`receipts/${id}`, {}, visit.signal));
    row.querySelector(".extras").replaceWith(fresh.querySelector(".extras"));
  }

  const list = await pagedList({
    load: (after) => get("receipts", { search, verdict, after }, visit.signal),
    render,
    whenEmpty:
      search || verdict
        ? empty(
            "No message matches",
            "Every word must be in an address or the subject. Mail that was turned away before its scan is only in your mail server's log.",
          )
        : empty("No messages", "Scanned mail is listed here for as long as its receipt is kept."),
  });
  visit.keep(refreshOpened);
  const input = searchField("search", search, "Any address, subject or id", visit);
  const verdicts = [["", "Any verdict"], ...["spam", "unsure", "ham"].map((name) => [name, capital(name)])];
  return [
    heading("Messages", "Scanned mail, newest first, with its verdict and probability of spam."),
    filterForm("messages", input, select({ name: "verdict", "aria-label": "Verdict" }, verdicts, verdict)),
    list.element,
  ];
}
