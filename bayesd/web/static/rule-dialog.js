// Setting a rule or a level, from the Rules page or from a message.

import { post, postJson } from "./api.js";
import { field, openDialog } from "./dialog.js";
import { action, el, select, toast } from "./dom.js";

export const ACTIONS = { allow: "Allow", block: "Block" };
export const LEVELS = {
  strict: "Strict: junk more of the unsure mail",
  normal: "Normal",
  lenient: "Lenient: junk only the surest spam",
  off: "Off: junk nothing",
};
const OTHER_SCOPES = { user: "A user…", domain: "A domain's users…" };
const MOST_USERS = 100;

export const scopeOf = ({ user, domain }) => user ?? (domain ? `users at ${domain}` : "everyone");

/**
 * `rule` has the starting values; with a `stamp`, it is in force and only its action can change. `users` are offered
 * as scopes, and `outlook()` says what the change does to the message on the screen.
 */
export function ruleDialog(rule, setup, onChange, { users = [], isAuthenticated = true, outlook } = {}) {
  const isLevel = Object.hasOwn(LEVELS, rule.action);
  const kind = select({ onchange: update }, Object.entries(isLevel ? LEVELS : ACTIONS), rule.action);
  const sender = addressField({
    value: rule.sender,
    placeholder: "name@example.com, or example.com",
    disabled: Boolean(rule.stamp),
  });
  const named = [...new Set([rule.user, ...users.slice(0, MOST_USERS)])]
    .filter(Boolean)
    .map((user) => [`=${user}`, user]);
  const scopes = rule.stamp ? [["", scopeOf(rule)]] : [...named, ["", "Everyone"], ...Object.entries(OTHER_SCOPES)];
  const scope = select({ onchange: update, disabled: Boolean(rule.stamp) }, scopes, rule.user ? `=${rule.user}` : "");
  const whose = addressField({});
  const isForgeable = !setup.authenticates || !isAuthenticated;
  const unverified = el("input", { type: "checkbox", checked: rule.unverified });
  const whoseField = field("", whose);
  const risk = el("label.tick", {}, unverified, el("span", {}, riskText(setup, isAuthenticated)));

  function update() {
    whoseField.hidden = whose.disabled = !Object.hasOwn(OTHER_SCOPES, scope.value);
    whoseField.firstChild.textContent = scope.value === "user" ? "User's address" : "Recipients' domain";
    risk.hidden = kind.value !== "allow";
    unverified.required = !risk.hidden && isForgeable;
  }

  function chosenScope() {
    if (rule.stamp) return { user: rule.user, domain: rule.domain };
    if (scope.value.startsWith("=")) return { user: scope.value.slice(1) };
    return scope.value ? { [scope.value]: whose.value.trim() } : {};
  }

  async function submit() {
    const wanted = { action: kind.value, sender: !isLevel && sender.value.trim(), ...chosenScope() };
    const { stamp } = await post("rules", { ...wanted, unverified: !risk.hidden && unverified.checked });
    const effect = isLevel ? `The level is ${wanted.action}` : `${wanted.sender} is ${wanted.action}ed`;
    announce([`${effect} for ${scopeOf(wanted)}. `, await outlook?.()], stamp, onChange);
  }

  update();
  const fields = [
    field(isLevel ? "Level" : "Action", kind),
    !isLevel && field("Sender", sender),
    field("For", scope),
    whoseField,
    risk,
  ];
  openDialog(isLevel ? "Set a level" : "Allow or block a sender", fields, { verb: "Save", submit });
}

/** Say what a change of rules did, and offer to undo it if it changed anything. */
export function announce(text, stamp, onChange) {
  async function undo() {
    await postJson("undo", { lessons: [stamp] });
    toast("Undone.");
    await onChange();
  }
  toast(el("span", {}, text), stamp && action(".quiet", undo, "Undo"));
  onChange();
}

function addressField(attributes) {
  const plain = { inputmode: "email", autocapitalize: "off", spellcheck: "false" };
  return el("input", { required: true, pattern: ".*\\S.*", ...plain, ...attributes });
}

function riskText({ authenticates }, isAuthenticated) {
  const cause = !authenticates
    ? "This site authenticates no sender. "
    : isAuthenticated
      ? ""
      : "This message was not authenticated. ";
  return `${cause}Allow it unverified, although anybody could forge that address.`;
}
