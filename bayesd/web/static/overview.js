import { get } from "./api.js";
import { barChart } from "./charts.js";
import { button, card, el, fact, fill } from "./dom.js";
import { bytes, capital, CLOCK, count, date, DAY, number } from "./format.js";
import { healthPanel } from "./health.js";
import { pulse, takePulse } from "./pulse.js";

const PERIODS = ["hour", "day", "month"];

/** Only what changed is drawn again, so that a selection or a screen reader is not disturbed. */
function ifChanged(draw) {
  let shown;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== shown) draw(data);
    shown = text;
  };
}

export async function overviewPage(visit) {
  const { options, signal } = visit;
  let period = PERIODS.includes(options.period) ? options.period : "day";
  const [health, details, problem] = [el("div.health"), el("div.details"), el("p.problem")];
  const switches = PERIODS.map((name) => button("", () => choose(name), capital(name)));
  const charts = trafficCharts();
  const drawHealth = ifChanged((data) => fill(health, healthPanel(data)));
  const drawDetails = ifChanged((status) => fill(details, detailCards(status)));
  const drawTraffic = ifChanged(charts.draw);

  async function drawCharts() {
    const wanted = period;
    try {
      const traffic = await get("traffic", { period, utc_offset: -new Date().getTimezoneOffset() }, signal);
      if (wanted !== period) return;
      drawTraffic(traffic);
      switches.forEach((each, index) => (each.ariaPressed = PERIODS[index] === period));
      fill(problem);
    } catch (error) {
      fill(problem, `The charts are out of date. ${error.message}`);
    }
  }

  async function refresh() {
    if (pulse.fault) {
      const detail = `${pulse.fault.message} It may be stopped, hung or out of reach.`;
      const checks = [{ topic: "daemon", state: "fault", headline: "Nobody knows whether mail flows", detail }];
      return drawHealth({ checks, title: "No word from the daemon" });
    }
    const { checks, status } = pulse.health;
    const isNew = checks.some(({ state, topic }) => state === "waiting" && topic !== "feedback");
    const setup = isNew ? await get("setup", {}, signal).catch(() => null) : null;
    if (checks !== pulse.health?.checks) return;
    drawHealth({ checks, setup });
    drawDetails(status);
    await drawCharts();
  }

  function choose(name) {
    period = name;
    history.replaceState(history.state, "", `#/?period=${name}`);
    return drawCharts();
  }

  await takePulse();
  visit.listen(pulse, "beat", refresh);
  await refresh();
  const periods = el("div.segments", { role: "group", "aria-label": "Period" }, switches);
  return [health, el("div.heading", {}, el("h2", {}, "Activity"), problem, periods), charts.element, details];
}

function trafficCharts() {
  const verdicts = barChart("Verdicts", "No mail in this period");
  const probabilities = barChart("Probability of spam", "No mail in this period");
  const reports = barChart("Reports in force", "No reports in this period");
  const errors = barChart("Reported errors", "None in this period");

  function draw({ start, step, series, scores }) {
    const times = series.spam.map((_, index) => start + index * step);
    const parts = step < 86400 ? CLOCK : DAY;
    const names = times.map((time) => date(time, { ...DAY, ...parts }));
    const overTime = (tickCount, ...rows) => {
      const tickTime = (index) => times[Math.round((index * times.length) / (tickCount - 1))];
      const ticks = Array.from({ length: tickCount - 1 }, (_, index) => date(tickTime(index), parts));
      const chosen = rows.filter(Boolean).map(([key, name, colour]) => ({ name, colour, values: series[key] }));
      return { names, ticks: [...ticks, "Now"], series: chosen };
    };
    const deciles = (from, to) => scores.map((value, decile) => (decile >= from && decile < to ? value : 0));
    const shown = ["ham", "unsure", "spam", ...(series.unscored.some(Boolean) ? ["unscored"] : [])];
    verdicts.draw(overTime(4, ...shown.map((name) => [name, capital(name), name])));
    probabilities.draw({
      names: scores.map((_, decile) => `${decile * 10}–${decile * 10 + 10}%`),
      ticks: ["0%", "50%", "100%"],
      series: [
        { name: "Low", colour: "ham", values: deciles(0, 1) },
        { name: "Between", colour: "unsure", values: deciles(1, 9) },
        { name: "High", colour: "spam", values: deciles(9, 10) },
      ],
    });
    reports.draw(overTime(3, ["lesson:ham", "Ham", "ham"], ["lesson:spam", "Spam", "spam"]));
    errors.draw(overTime(3, ["false_positive", "False positives", "spam"], ["miss", "Misses", "unsure"]));
  }

  return {
    element: el(
      "div.charts",
      {},
      [verdicts, probabilities, reports, errors].map(({ element }) => element),
    ),
    draw,
  };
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
  const row = (cell, ...values) =>
    el(
      "tr",
      {},
      values.map((value) => el(cell, {}, value)),
    );
  const summary = `${seconds(lag_seconds)} behind, ${count(outbox, "record")} in the outbox.`;
  const rows = members.map((each) =>
    row("td", each.host, each.node, `${seconds(each.seen_seconds)} ago`, seconds(each.lag_seconds)),
  );
  return card(
    "Cluster",
    el("p.muted", {}, `${connected ? "Connected" : "Not connected"}, ${summary}`),
    el("table", {}, row("th", "Host", "Node", "Seen", "Lag"), rows),
  );
}
