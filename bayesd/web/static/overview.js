import { get } from "./api.js";
import { barChart } from "./charts.js";
import { button, card, el, fact, fill, prose } from "./dom.js";
import { bytes, capital, CLOCK, count, date, DAY, number } from "./format.js";

const REFRESH_MS = 5000;
const PERIODS = ["hour", "day", "month"];
const SIGNS = { good: "✓", waiting: "…", warning: "!", fault: "✕" };

export async function overviewPage({ options, signal }) {
  let period = PERIODS.includes(options.period) ? options.period : "day";
  const [health, charts, details] = [el("div.health"), el("div.charts"), el("div.details")];
  const switches = PERIODS.map((name) => button("", () => choose(name), capital(name)));
  const shown = {};

  /** Only what changed is drawn again, so that a selection or a screen reader is not disturbed. */
  function draw(part, box, render, data) {
    const text = JSON.stringify(data);
    if (shown[part] !== text) fill(box, render(data));
    shown[part] = text;
  }

  async function drawCharts() {
    const wanted = period;
    const traffic = await get("traffic", { period, utc_offset: -new Date().getTimezoneOffset() }, signal);
    if (wanted !== period) return;
    draw("charts", charts, trafficCharts, traffic);
    switches.forEach((each, index) => (each.ariaPressed = PERIODS[index] === period));
  }

  async function refresh() {
    const { checks, status } = await get("health", {}, signal);
    draw("health", health, healthPanel, { checks, advice: status.advice });
    draw("details", details, detailCards, status);
    if (!charts.matches(":hover, :has(:focus-visible)")) {
      await drawCharts().catch((error) => draw("charts", charts, (text) => el("p.muted", {}, text), error.message));
    }
  }

  function choose(name) {
    period = name;
    history.replaceState(null, "", `#/?period=${name}`);
    return drawCharts();
  }

  function showOutage(error) {
    if (error.status === 401 || signal.aborted) throw error;
    const checks = [{ topic: "daemon", state: "fault", headline: "No word from the daemon", detail: error.message }];
    draw("health", health, healthPanel, { checks });
  }

  await refresh();
  signal.throwIfAborted();
  const timer = setInterval(() => document.hidden || refresh().catch(showOutage), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  const periods = el("div.segments", { role: "group", "aria-label": "Period" }, switches);
  return [health, el("div.heading", {}, el("h2", {}, "Activity"), periods), charts, details];
}

function healthPanel({ checks, advice }) {
  const inState = (state) => checks.find((check) => check.state === state);
  const worst = inState("fault") ?? inState("warning") ?? checks.find(isSetUpStep);
  const sign = (state) => el(`span.sign.${state}`, { role: "img", "aria-label": state }, SIGNS[state]);
  const tiles = checks.map(({ topic, state, headline, detail }) =>
    el(
      `section.card.check.${state}`,
      {},
      el("span.topic", {}, topic),
      el("h2", {}, sign(state), headline),
      el("p.muted", {}, prose(detail)),
    ),
  );
  return [
    el("h1", {}, sign(worst?.state ?? "good"), worst?.headline ?? "All is well"),
    el("div.checks", {}, tiles),
    advice && firstSteps(advice),
  ];
}

const isSetUpStep = ({ topic, state }) => state === "waiting" && topic !== "feedback";

function firstSteps(advice) {
  const step = (title, ...text) => el("li", {}, el("strong", {}, title), el("p.muted", {}, text));
  const steps = el(
    "ol.steps",
    {},
    step("Teach it the mail that you have", prose(advice)),
    step("Or label mail as it comes", "Until then mail is delivered as unsure, and waits for your word under ", el("a", { href: "#/review" }, "Review"), "."),
    step("Let users teach it", prose("With the Dovecot recipe, moving mail to Junk is a lesson. `bayesd doctor` checks the whole loop.")),
  );
  return card("What to do next", steps);
}

function trafficCharts({ start, step, series, scores }) {
  const times = series.spam.map((_, index) => start + index * step);
  const parts = step < 86400 ? CLOCK : DAY;
  const names = times.map((time) => date(time, { ...DAY, ...parts }));
  const overTime = (title, whenEmpty, tickCount, ...rows) => {
    const tickTime = (index) => times[Math.round((index * times.length) / (tickCount - 1))];
    const ticks = Array.from({ length: tickCount - 1 }, (_, index) => date(tickTime(index), parts));
    const chosen = rows.filter(Boolean).map(([key, name, colour]) => ({ name, colour, values: series[key] }));
    return barChart({ title, whenEmpty, names, ticks: [...ticks, "Now"], series: chosen });
  };
  const deciles = (from, to) => scores.map((value, decile) => (decile >= from && decile < to ? value : 0));
  return [
    overTime(
      "Verdicts",
      "No mail in this period",
      4,
      ["ham", "Ham", "ham"],
      ["unsure", "Unsure", "unsure"],
      ["spam", "Spam", "spam"],
      series.unscored.some(Boolean) && ["unscored", "Unscored", "unscored"],
    ),
    barChart({
      title: "Probability of spam",
      whenEmpty: "No mail in this period",
      names: scores.map((_, decile) => `${decile * 10}–${decile * 10 + 10}%`),
      ticks: ["0%", "50%", "100%"],
      series: [
        { name: "Low", colour: "ham", values: deciles(0, 1) },
        { name: "Between", colour: "unsure", values: deciles(1, 9) },
        { name: "High", colour: "spam", values: deciles(9, 10) },
      ],
    }),
    overTime("Feedback", "No reports in this period", 3, ["lesson:ham", "Ham", "ham"], ["lesson:spam", "Spam", "spam"]),
    overTime(
      "Reported errors",
      "None in this period",
      3,
      ["false_positive", "False positives", "spam"],
      ["miss", "Misses", "unsure"],
    ),
  ];
}

function detailCards(status) {
  const facts = el(
    "dl.facts",
    {},
    fact("Labelled spam", number(status.spam)),
    fact("Labelled ham", number(status.ham)),
    fact("Lessons", number(status.lessons)),
    fact("Scorer", status.settled ? status.scorer : `${status.scorer}, relearning`),
    fact("Store", bytes(status.store_bytes)),
    fact("Free disk", bytes(status.free_bytes)),
  );
  return [card("Model", facts), status.cluster && clusterCard(status.cluster)];
}

function clusterCard({ connected, lag_seconds, outbox, members }) {
  const seconds = (value) => `${value.toFixed(value < 10 ? 1 : 0)} s`;
  const row = (cell, ...values) => el("tr", {}, values.map((value) => el(cell, {}, value)));
  const summary = `${seconds(lag_seconds)} behind, ${count(outbox, "record")} in the outbox.`;
  const rows = members.map((each) => row("td", each.host, each.node, `${seconds(each.seen_seconds)} ago`, seconds(each.lag_seconds)));
  return card(
    "Cluster",
    el("p.muted", {}, `${connected ? "Connected" : "Not connected"}, ${summary}`),
    el("table", {}, row("th", "Host", "Node", "Seen", "Lag"), rows),
  );
}
