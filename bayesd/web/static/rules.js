import { get, post } from "./api.js";
import { action, button, el, empty, fill, heading } from "./dom.js";
import { capital, count, when } from "./format.js";
import { filterForm, pagedList, searchField } from "./list.js";
import { announce, ruleDialog, scopeOf } from "./rule-dialog.js";

const TONES = { allow: "ham", block: "spam" };

export async function rulesPage(visit) {
  const { search = "" } = visit.options;
  const [box, total] = [el("div"), el("span")];
  const setup = await get("setup", {}, visit.signal);

  async function remove(rule) {
    const { stamp } = await post("rules/remove", { sender: rule.sender, user: rule.user, domain: rule.domain });
    announce(`Removed the ${rule.sender ? `rule on ${rule.sender}` : "level"} for ${scopeOf(rule)}.`, stamp, draw);
  }

  function render(rule) {
    const scope = el(
      "span.muted",
      {},
      "For ",
      el("bdi", {}, scopeOf(rule)),
      rule.unverified && " · even if unverified",
    );
    const controls = [
      button("", () => ruleDialog(rule, setup, draw), "Edit"),
      action("", () => remove(rule), "Remove"),
    ];
    return el(
      "li.row.rule",
      {},
      el(`span.badge.${TONES[rule.action] ?? "unscored"}`, {}, capital(rule.action)),
      el("div.summary", {}, el("bdi.subject", {}, rule.sender ?? "Level"), scope),
      el("div.extras", {}, controls),
      when(rule.time),
    );
  }

  async function draw() {
    const list = await pagedList({
      load: (after) => get("rules", { search, after }, visit.signal),
      render,
      onChange: (page) => fill(total, page.total > 0 && `${count(page.total, "rule")}${search ? " found" : ""}. `),
      whenEmpty: search
        ? empty("No rule matches", "The search looks at senders, users and domains.")
        : empty("No rules", "The model judges all mail, at the normal level."),
    });
    fill(box, list.element);
  }

  await draw();
  const add = (kind, text) => button("", () => ruleDialog({ action: kind }, setup, draw), text);
  const order = "Rules outrank the model. A user's rule comes first, then their domain's, then the site's.";
  return [
    heading("Rules", [total, order], el("div.actions", {}, add("allow", "Add a rule…"), add("strict", "Set a level…"))),
    filterForm("rules", searchField("search", search, "Sender, user or domain", visit)),
    box,
  ];
}
