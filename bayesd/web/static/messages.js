import { get } from "./api.js";
import { empty, heading, select } from "./dom.js";
import { capital } from "./format.js";
import { filterForm, pagedList, receiptRow, searchField } from "./list.js";

export async function messagesPage({ options: { search = "", verdict = "" }, signal }) {
  const list = await pagedList({
    load: (after) => get("receipts", { search, verdict, after }, signal),
    render: (receipt) => receiptRow(receipt),
    whenEmpty:
      search || verdict
        ? empty("No message matches", "Every word must be in the sender, the subject or a recipient.")
        : empty("No messages", "Scanned mail is listed here for as long as its receipt is kept."),
  });
  const input = searchField("search", search, "Sender, subject, recipient or id", signal);
  const verdicts = [["", "Any verdict"], ...["spam", "unsure", "ham"].map((name) => [name, capital(name)])];
  return [
    heading("Messages", "Scanned mail, newest first, with its verdict and probability of spam."),
    filterForm("messages", input, select({ name: "verdict", "aria-label": "Verdict" }, verdicts, verdict)),
    list.element,
  ];
}
