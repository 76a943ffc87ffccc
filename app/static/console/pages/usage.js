// Cost and tokens by day and model.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, dollars, inputTokens } from "../lib/format.js";
import { href } from "../lib/route.js";
import { chart, swatch } from "../ui/chart.js";
import { pageHeader, table } from "../ui/parts.js";
import { emptyState } from "../ui/states.js";

const DAY_MS = 86_400_000;
const RANGES = { 7: "7 days", 30: "30 days", 90: "90 days" };
const METRICS = { cost: "Cost", tokens: "Tokens" };

// Each adds up any list of usage buckets.
const totalOf = (read) => (buckets) => buckets.reduce((total, bucket) => total + read(bucket), 0);
const costOf = totalOf((bucket) => Number(bucket.estimated_cost));
const turnsOf = totalOf((bucket) => bucket.invocations);
const callsOf = totalOf((bucket) => bucket.model_calls);
const inputOf = totalOf(inputTokens);
const outputOf = totalOf((bucket) => bucket.output_tokens);
const tokensOf = (buckets) => inputOf(buckets) + outputOf(buckets);

const COLUMNS = [
  { title: "Model", cell: ({ name, index }) => [swatch(index), name] },
  { title: "Turns", cell: ({ buckets }) => count(turnsOf(buckets)), isNumber: true, isMinor: true },
  { title: "Model calls", cell: ({ buckets }) => count(callsOf(buckets)), isNumber: true, isMinor: true },
  { title: "Input tokens", cell: ({ buckets }) => count(inputOf(buckets)), isNumber: true, isMinor: true },
  { title: "Output tokens", cell: ({ buckets }) => count(outputOf(buckets)), isNumber: true, isMinor: true },
  { title: "Cost", cell: ({ buckets }) => dollars(costOf(buckets)), isNumber: true },
];

const utcDay = (daysAgo) => new Date(Date.now() - daysAgo * DAY_MS).toISOString().slice(0, 10);
const lastDays = (length) => Array.from({ length }, (_, daysAgo) => utcDay(daysAgo)).reverse();

function choices(name, labels, view) {
  const choice = ([value, label]) => {
    const attributes = { id: `${name}-${value}`, href: href("usage", { ...view, [name]: value }) };
    return h("a.button", { ...attributes, "aria-current": value === view[name] && "true" }, label);
  };
  return h("div.segments", Object.entries(labels).map(choice));
}

function report(items, days, view) {
  const grouped = [...Map.groupBy(items, ({ provider, model }) => `${provider}/${model}`)];
  grouped.sort(([, first], [, second]) => costOf(second) - costOf(first));
  const models = grouped.map(([name, buckets], index) => ({ name, buckets, index }));
  const measure = view.metric === "cost" ? costOf : tokensOf;
  const format = view.metric === "cost" ? dollars : compact;
  const series = models.map(({ name, buckets }) => ({
    name,
    valueOn: (day) => measure(buckets.filter((one) => one.day === day)),
  }));
  const figures = {
    "Estimated cost": dollars(costOf(items)),
    Turns: count(turnsOf(items)),
    "Input tokens": compact(inputOf(items)),
    "Output tokens": compact(outputOf(items)),
  };
  const heading = h("header.row", h("h2", `${METRICS[view.metric]} by day (UTC)`), choices("metric", METRICS, view));
  return [
    h(
      "dl.figures",
      Object.entries(figures).map(([name, value]) => h("div.card", h("dt", name), h("dd", value))),
    ),
    h("section.card.chart-card", heading, chart(days, series, format)),
    table(COLUMNS, models),
  ];
}

export async function usagePage({ query, signal }) {
  const range = Object.hasOwn(RANGES, query.days) ? query.days : "30";
  const days = lastDays(Number(range));
  const { items } = await get("/usage/daily", { start_date: days[0], end_date: days.at(-1) }, signal);
  const usefulMetric = costOf(items) > 0 ? "cost" : "tokens"; // free models would chart as nothing
  const view = { days: range, metric: Object.hasOwn(METRICS, query.metric) ? query.metric : usefulMetric };
  return h(
    "div.page",
    pageHeader("Usage", choices("days", RANGES, view)),
    items.length
      ? report(items, days, view)
      : emptyState(
          "usage",
          `No usage in the last ${RANGES[range]}`,
          "Tokens and cost appear here after each model call.",
        ),
  );
}
