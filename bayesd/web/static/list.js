// Lists that the daemon gives a page at a time.

import { button, el, empty, fill } from "./dom.js";
import { badge, subjectOf, when } from "./format.js";
import { reload } from "./visit.js";

const ROWS_AT_A_TIME = 20;

/**
 * `load(after)` gives `{items, next}`. A long search answers in slices, some of them empty, so the list goes on
 * asking until it has enough to show. The first slice is awaited. If the daemon refuses the search, the list says why.
 */
export async function pagedList({ load, render, whenEmpty, onChange = () => {}, enough = ROWS_AT_A_TIME }) {
  const rows = el("ul.rows");
  const footer = el("div.more");
  let page = await load(null).catch((error) => {
    if (error.status !== 400) throw error;
    return { items: [], refusal: empty("That cannot be searched for", error.message) };
  });
  let loading = null;

  function add() {
    rows.append(...page.items.map(render).filter(Boolean));
    onChange(page);
  }

  async function extend(wanted) {
    try {
      while (page.next && rows.childElementCount < wanted) {
        fill(footer, el("span.muted", {}, "Looking further…"));
        page = await load(page.next);
        add();
      }
    } finally {
      loading = null;
      fill(footer, page.next ? button("", more, "Show more") : !rows.childElementCount && (page.refusal ?? whenEmpty));
    }
  }

  const topUp = (wanted = enough) => (loading ??= Promise.resolve(wanted).then(extend));
  const more = () => topUp(rows.childElementCount + ROWS_AT_A_TIME);
  add();
  topUp();
  return { element: el("div.card.list", {}, rows, footer), rows, topUp, isRefused: Boolean(page.refusal) };
}

/** Subject and sender, as a link to the message's page. */
export function summary(href, item, ...notes) {
  const sender = el("bdi.muted", {}, item.sender || "(no sender)");
  return el("a.summary", { href }, el("bdi.subject", {}, subjectOf(item)), el("span.parties", {}, sender, notes));
}

export function recipientsOf(users) {
  return users.length > 2 ? `${users[0]} and ${users.length - 1} others` : users.join(", ");
}

export function receiptRow(receipt, ...extras) {
  const to =
    receipt.recipients.length > 0 && el("span.muted.to", {}, "to ", el("bdi", {}, recipientsOf(receipt.recipients)));
  const labels = [...new Set(receipt.labels.map(({ label }) => label))];
  const replies = Object.values(receipt.undelivered);
  const tags = [
    receipt.verdict !== "spam" &&
      receipt.junked_for.length > 0 &&
      el("span.tag.spam", {}, `Spam for ${recipientsOf(receipt.junked_for)}`),
    replies.length > 0 &&
      el("span.tag.unsure", {}, replies.some((reply) => reply.startsWith("4")) ? "Deferred" : "Refused"),
    labels.map((label) => el(`span.tag.${label}`, {}, `Labelled ${label}`)),
  ];
  return el(
    "li.row",
    {},
    badge(receipt.verdict, receipt.probability),
    summary(`#/messages/${receipt.id}`, receipt, to),
    el("div.extras", {}, tags, extras),
    when(receipt.time),
  );
}

/** A text field of a filter form, to which the `/` key leads. */
export function searchField(name, value, hint, visit) {
  const input = el("input", {
    type: "search",
    name,
    value,
    placeholder: hint,
    autocapitalize: "off",
    "aria-label": hint,
  });
  visit.bindKeys({ "/": () => input.select() });
  return input;
}

/** A form whose fields are kept in the address, so that a search can be linked to and gone back to. */
export function filterForm(page, ...fields) {
  const apply = (event) => {
    event.preventDefault();
    const hash = `#/${page}?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()))}`;
    if (hash === location.hash) reload();
    else location.hash = hash;
  };
  const onchange = (event) => event.target.matches("select") && apply(event);
  const form = el("form.filters", { role: "search", onsubmit: apply, onchange }, fields, el("button", {}, "Search"));
  return form;
}
