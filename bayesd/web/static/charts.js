// Stacked bar charts. The legend shows totals, or the values of the bar under the pointer or the arrow keys.

import { el, fill } from "./dom.js";
import { number } from "./format.js";

const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact" });

/** The least round, even number that is not below `value`, so that the middle line is whole too. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= value && top % 2 === 0);
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * Give `draw` new data at any time: the focus and the bar being read stay. `series` is a list of
 * `{name, colour, values}`, `names` names each bar, and `ticks` label the axis.
 */
export function barChart(title, whenEmpty) {
  const [legend, caption] = [el("div.legend"), el("span.muted")];
  let [series, names, bars, current] = [[], [], [], null];

  function point(index) {
    current = index;
    bars.forEach((bar, each) => bar.classList.toggle("current", each === index));
    const entries = series.map(({ name, colour, values }) =>
      el("span", {}, el(`i.${colour}`), name, el("b", {}, number(index === null ? sum(values) : values[index]))),
    );
    fill(legend, entries);
    fill(caption, index !== null && names[index]);
  }

  function draw(data) {
    ({ series, names } = data);
    const totals = names.map((_, index) => sum(series.map(({ values }) => values[index])));
    const top = roundUp(Math.max(...totals));
    bars = names.map((_, index) => {
      const parts = series.filter(({ values }) => values[index] > 0);
      const height = (values) => ({ height: `${(100 * values[index]) / top}%` });
      const pieces = parts.map(({ colour, values }) => el(`i.${colour}`, { style: height(values) }));
      return el("div.bar", { onpointerenter: () => point(index) }, pieces);
    });
    fill(
      plot,
      el(
        "div.scale",
        {},
        [top, top / 2, 0].map((value) => el("span", {}, COMPACT.format(value))),
      ),
      el("div.bars", {}, bars, !sum(totals) && el("p.muted", {}, whenEmpty)),
      el(
        "div.ticks",
        {},
        data.ticks.map((tick) => el("span", {}, tick)),
      ),
    );
    point(current < bars.length ? current : null);
  }

  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) point(current === null ? bars.length - 1 : (current + step + bars.length) % bars.length);
  }

  const plot = el("div.plot", {
    tabindex: 0,
    role: "img",
    "aria-label": `${title}. The arrow keys read each bar.`,
    onkeydown,
    onfocus: () => (legend.ariaLive = "polite"),
    onblur: () => point((legend.ariaLive = null)),
    onpointerleave: () => point(null),
  });
  return { element: el("section.card.chart", {}, el("h2", {}, title, caption), legend, plot), draw };
}
