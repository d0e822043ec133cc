// Lists that the daemon gives a page at a time.

import { bindKeys, button, el, fill } from "./dom.js";
import { badge, subjectOf, when } from "./format.js";

const ENOUGH = 20;

/**
 * `load(after)` gives `{items, next}`. A long search answers in slices, some of them empty, so the list goes on
 * asking until it has enough to show. The first slice is awaited.
 */
export async function pagedList({ load, render, whenEmpty, onChange = () => {} }) {
  const rows = el("ul.rows");
  const footer = el("div.more");
  let page = await load(null);
  let loading = null;

  function add() {
    rows.append(...page.items.map(render).filter(Boolean));
    onChange();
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
      fill(footer, page.next ? button("", more, "Show more") : !rows.childElementCount && whenEmpty);
    }
  }

  const topUp = (wanted = ENOUGH) => (loading ??= Promise.resolve(wanted).then(extend));
  const more = () => topUp(rows.childElementCount + ENOUGH);
  add();
  topUp();
  return { element: el("div.card.list", {}, rows, footer), rows, topUp };
}

/** Subject and sender, as a link to the message's page. */
export function summary(href, item, ...notes) {
  const line = el("span.muted", {}, el("bdi", {}, item.sender || "(no sender)"), notes);
  return el("a.summary", { href }, el("bdi.subject", {}, subjectOf(item)), line);
}

export function recipientsOf(users) {
  return users.length > 2 ? `${users[0]} and ${users.length - 1} others` : users.join(", ");
}

export function receiptRow(receipt, ...extras) {
  const to = receipt.recipients.length > 0 && [" → ", el("bdi", {}, recipientsOf(receipt.recipients))];
  const labels = [...new Set(receipt.labels.map((lesson) => lesson.label))];
  return el(
    "li.row",
    {},
    badge(receipt.verdict, receipt.probability),
    summary(`#/messages/${receipt.id}`, receipt, to),
    el("div.extras", {}, labels.map((label) => el(`span.tag.${label}`, {}, `Labelled ${label}`)), extras),
    when(receipt.time),
  );
}

/** A text field of a filter form, to which the `/` key leads. */
export function searchField(name, value, hint, signal) {
  const input = el("input", { type: "search", name, value, placeholder: hint, "aria-label": hint });
  bindKeys(signal, { "/": () => input.select() });
  return input;
}

/** A form whose fields are kept in the address, so that a search can be linked to and gone back to. */
export function filterForm(page, ...fields) {
  const apply = (event) => {
    event.preventDefault();
    const hash = `#/${page}?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()))}`;
    if (hash === location.hash) dispatchEvent(new Event("hashchange"));
    else location.hash = hash;
  };
  const onchange = (event) => event.target.matches("select") && apply(event);
  const form = el("form.filters", { role: "search", onsubmit: apply, onchange }, fields, el("button", {}, "Search"));
  return form;
}
