// The overview's verdict on the site, and what a new daemon needs next.

import { query } from "./api.js";
import { card, el, prose } from "./dom.js";
import { number } from "./format.js";

const SIGNS = { good: "✓", waiting: "…", warning: "!", fault: "✕" };

const sign = (state) => el(`span.sign.${state}`, { role: "img", "aria-label": state }, SIGNS[state]);

export function healthPanel({ checks, setup, title }) {
  const inState = (state) => checks.find((check) => check.state === state);
  const isSetUpStep = ({ topic, state }) => state === "waiting" && topic !== "feedback";
  const worst = inState("fault") ?? inState("warning") ?? checks.find(isSetUpStep);
  return [
    el("h1", {}, sign(worst?.state ?? "good"), title ?? worst?.headline ?? "All is well"),
    el("div.checks", {}, checks.map(tile)),
    setup && firstSteps(checks, setup),
  ];
}

function tile({ topic, state, headline, detail, accounts = [], senders = [] }) {
  const sources = (title, listed, link) =>
    listed.length > 0 &&
    el(
      "div.sources",
      {},
      el("span.topic", {}, title),
      listed.map(({ name, count }) => el("a", { href: link(name) }, el("bdi", {}, name), el("b", {}, number(count)))),
    );
  return el(
    `section.card.check.${state}`,
    {},
    el("span.topic", {}, topic),
    el("h2", {}, sign(state), headline),
    el("p.muted", {}, prose(detail)),
    sources("Accounts", accounts, (user) => `#/lessons?${query({ user })}`),
    sources("Senders", senders, (search) => `#/messages?${query({ search })}`),
  );
}

/** Only the steps that are still to be taken, until mail comes and the filter can judge it. */
function firstSteps(checks, setup) {
  const isWaiting = (topic) => checks.some((check) => check.topic === topic && check.state === "waiting");
  const isUntrained = checks.some(({ problem }) => problem === "untrained");
  if (!isUntrained && !isWaiting("mail")) return null;
  const step = (title, ...parts) => el("li", {}, el("strong", {}, title), parts);
  const text = (...words) => el("p.muted", {}, words);
  const command = (name) => el("code.command", {}, setup.commands[name]);
  const steps = [
    isUntrained &&
      step(
        "Teach it the mail that you have",
        text(
          "PATH is a Maildir with a Junk folder. Until then mail passes as unsure, and waits under ",
          el("a", { href: "#/review" }, "Review"),
          ".",
        ),
        command("learn"),
      ),
    isWaiting("mail") &&
      step(
        "Point your mail server at it",
        waysIn(setup).map((words) => text(prose(words))),
        text(
          "On a host with Postfix or Dovecot, this shows the changes that they need, and makes them if you agree. Run it as root.",
        ),
        command("setup"),
      ),
    step(
      "Check the whole loop",
      text("It tests how mail and users' reports reach the filter, and says how to mend each fault."),
      command("doctor"),
    ),
  ];
  const note = el(
    "p.muted",
    {},
    `Run the commands on the daemon's host, as ${[...new Set([setup.account, "root"])].join(" or ")}.`,
  );
  return card("What to do next", el("ol.steps", {}, steps), note);
}

function waysIn({ listeners: { proxy, milter, spamd }, protocol, relay }) {
  const ways = [
    proxy && `Send mail by ${protocol.toUpperCase()} to \`${proxy}\`. It goes on to \`${relay}\`.`,
    milter && `The milter listens at \`${milter}\`.`,
    spamd && `SpamAssassin's clients can ask \`${spamd}\`.`,
  ].filter(Boolean);
  return ways.length ? ways : ["Nothing listens for mail yet. Set `proxy.relay`, `milter.listen` or `spamd.listen`."];
}
