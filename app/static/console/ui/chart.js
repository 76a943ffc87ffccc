// Stacked columns, one for each day. They are plain elements, so they fit any width.

import { h } from "../lib/dom.js";

const COLORS = 8;
const GRID_LINES = 4;
const DAY_LABELS = 5;

const dayLabel = (day) =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const sum = (values) => values.reduce((total, value) => total + value, 0);
const color = (index) => ({ background: `var(--series-${index % COLORS})` });

const swatch = (index) => h("i.swatch", { style: color(index) });

/** The least round step whose grid holds `highest`. */
function gridStep(highest) {
  const exact = (highest || GRID_LINES) / GRID_LINES;
  const magnitude = 10 ** Math.floor(Math.log10(exact));
  return magnitude * [1, 2, 3, 4, 5, 10].find((factor) => factor * magnitude >= exact);
}

function column({ day, parts, top, format, isLate }) {
  const shown = parts.filter(({ value }) => value > 0);
  if (!shown.length) return h("div.column");
  const description = `${dayLabel(day)}: ${shown.map(({ name, value }) => `${name} ${format(value)}`).join(", ")}`;
  return h(
    isLate ? "div.column.late" : "div.column",
    { tabindex: 0, role: "img", "aria-label": description },
    shown.map(({ index, value }) => h("div.bar", { style: { ...color(index), height: `${(100 * value) / top}%` } })),
    h(
      "div.tip",
      h("b", dayLabel(day)),
      shown.map(({ index, name, value }) => h("div", swatch(index), h("span", name), format(value))),
    ),
  );
}

/** A series is {name, valueOn(day)}. `format` must be exact, since it also labels the grid. */
export function chart(days, series, format) {
  const stacks = days.map((day) => series.map(({ name, valueOn }, index) => ({ index, name, value: valueOn(day) })));
  const step = gridStep(Math.max(...stacks.map((parts) => sum(parts.map(({ value }) => value)))));
  const ticks = Array.from({ length: GRID_LINES + 1 }, (_, line) => h("span", format(step * (GRID_LINES - line))));
  const columns = days.map((day, index) =>
    column({ day, parts: stacks[index], top: step * GRID_LINES, format, isLate: index >= days.length / 2 }),
  );
  const labelEvery = Math.ceil(days.length / DAY_LABELS);
  const hasLabel = (index) => index % labelEvery === Math.floor(labelEvery / 2);
  return h(
    "figure.chart",
    h("div.ticks", { "aria-hidden": "true" }, ticks),
    h("div.plot", columns),
    h(
      "div.days",
      { "aria-hidden": "true" },
      days.map((day, index) => h("span", hasLabel(index) && dayLabel(day))),
    ),
    h(
      "figcaption.legend",
      series.map(({ name }, index) => h("span", swatch(index), name)),
    ),
  );
}
