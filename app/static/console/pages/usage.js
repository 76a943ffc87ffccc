// Cost and tokens: charted by day and model, and listed by model, day, tenant, user or agent.

import { getFile, reachesBeyondASession } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { save } from "../lib/files.js";
import { count, dollars, plural, TOKEN_KINDS } from "../lib/format.js";
import { href } from "../lib/route.js";
import { actions } from "../ui/actions.js";
import { chart } from "../ui/chart.js";
import { badFilter, chosenFilters, filterForm, TENANT_FILTER, USER_FILTER } from "../ui/list-page.js";
import { pageHeader, table } from "../ui/parts.js";
import { emptyState } from "../ui/states.js";
import { byDayAndModel, grouped, sum, summary } from "../usage/totals.js";

const DAY_MS = 86_400_000;
const ROWS_SHOWN = 100;
const RANGES = { 7: "7 days", 30: "30 days", 90: "90 days" };
const METRICS = { cost: "Cost", tokens: "Tokens" };

const modelOf = ({ provider, model }) => `${provider}/${model}`;
const userOf = ({ tenant_key: tenant, user_key: user }) => `${user ?? "No user"}${tenant ? ` of ${tenant}` : ""}`;

// Those that the chart's own totals do not hold need the ledger.
const GROUPS = {
  model: { label: "Model", groupBy: "model", nameOf: modelOf, isCharted: true },
  day: { label: "Day", groupBy: "day", nameOf: ({ day }) => day, isCharted: true },
  tenant: { label: "Tenant", groupBy: "tenant_key", nameOf: (total) => total.tenant_key ?? "No tenant" },
  user: { label: "User", groupBy: "tenant_key,user_key", nameOf: userOf },
  agent: { label: "Agent", groupBy: "agent_key", nameOf: (total) => total.agent_key },
};

const tokensOf = (total) => Object.keys(TOKEN_KINDS).reduce((soFar, kind) => soFar + total[kind], 0);
const dearestFirst = (a, b) => b.estimated_cost_usd - a.estimated_cost_usd || tokensOf(b) - tokensOf(a);
const utcDay = (daysAgo) => new Date(Date.now() - daysAgo * DAY_MS).toISOString().slice(0, 10);
const lastDays = (length) => Array.from({ length }, (_, daysAgo) => utcDay(daysAgo)).reverse();
const oneOf = (options, asked, otherwise) => (Object.hasOwn(options, asked) ? asked : otherwise);

function costOf({ calls, unpriced_calls: unpriced, estimated_cost_usd: usd }) {
  if (unpriced === calls) return "No price";
  return unpriced ? `At least ${dollars(usd)}` : dollars(usd);
}

function choices(name, labels, view) {
  const choice = ([value, label]) => {
    const attributes = { id: `${name}-${value}`, href: href("usage", { ...view, [name]: value }) };
    return h("a.button", { ...attributes, "aria-current": value === view[name] && "true" }, label);
  };
  return h("div.segments", Object.entries(labels).map(choice));
}

function headline(totals) {
  const all = sum(totals);
  const kinds = Object.entries(TOKEN_KINDS).map(([kind, label]) => [label, count(all[kind])]);
  const figures = [["Estimated cost", costOf(all)], ["Model calls", count(all.calls)], ...kinds];
  const unpriced = [...new Set(totals.filter((one) => one.unpriced_calls).map(modelOf))].join(", ");
  return [
    h(
      "dl.figures",
      figures.map(([name, value]) => h("div.card", h("dt", name), h("dd", value))),
    ),
    unpriced &&
      h(
        "p.notice",
        `The cost leaves out ${plural(all.unpriced_calls, "call")}, since no price is known for ${unpriced}.`,
      ),
  ];
}

function chartCard(totals, days, view) {
  const [measure, format] = view.metric === "cost" ? [(total) => total.estimated_cost_usd, dollars] : [tokensOf, count];
  const series = grouped(totals, modelOf)
    .sort(dearestFirst)
    .map(({ name, parts }) => ({ name, valueOn: (day) => measure(sum(parts.filter((one) => one.day === day))) }));
  const heading = h("header.row", h("h2", `${METRICS[view.metric]} by day (UTC)`), choices("metric", METRICS, view));
  return h("section.card.chart-card", heading, chart(days, series, format));
}

function breakdown(rows, groups, view, filters) {
  const { label, groupBy } = groups[view.by];
  const { problem, button } = actions();
  const download = async () =>
    save(await getFile("/usage/summary", { ...filters, group_by: groupBy, format: "csv" }), `usage-by-${view.by}.csv`);
  const figure = (title, cell) => ({ title, cell, isNumber: true });
  const columns = [
    { title: label, cell: ({ name }) => name },
    figure("Model calls", ({ calls }) => count(calls)),
    ...Object.entries(TOKEN_KINDS).map(([kind, title]) => figure(title, (row) => count(row[kind]))),
    figure("Cost", costOf),
  ];
  rows.sort(view.by === "day" ? (a, b) => b.name.localeCompare(a.name) : dearestFirst);
  const labels = Object.fromEntries(Object.entries(groups).map(([name, group]) => [name, group.label]));
  return [
    h("div.page-header", choices("by", labels, view), reachesBeyondASession() && button("Download CSV", download)),
    problem,
    table(columns, rows.slice(0, ROWS_SHOWN)),
    rows.length > ROWS_SHOWN &&
      h("p.hint", `The ${ROWS_SHOWN} that cost most, of ${count(rows.length)}. The CSV has them all.`),
  ];
}

export async function usagePage({ section, query, signal }) {
  const owners = reachesBeyondASession() ? [TENANT_FILTER, USER_FILTER] : [];
  const groups = Object.fromEntries(
    Object.entries(GROUPS).filter(([, group]) => group.isCharted || reachesBeyondASession()),
  );
  const chosen = chosenFilters(owners, query);
  const view = {
    ...chosen,
    days: oneOf(RANGES, query.days, "30"),
    by: oneOf(groups, query.by, "model"),
    metric: query.metric,
  };
  const days = lastDays(Number(view.days));
  const filters = { ...chosen, start_date: days[0], end_date: days.at(-1) };
  const header = [
    pageHeader("Usage", choices("days", RANGES, view)),
    owners.length > 0 && filterForm(section, owners, view),
  ];
  const { groupBy, nameOf, isCharted } = groups[view.by];
  try {
    const totals = await byDayAndModel(filters, signal);
    if (!totals.length) {
      return h(
        "div.page",
        header,
        emptyState(
          section,
          `No usage in the last ${RANGES[view.days]}`,
          "Tokens and cost appear here after each model call.",
        ),
      );
    }
    const rows = isCharted
      ? grouped(totals, nameOf)
      : (await summary(groupBy, filters, signal)).map((total) => ({ ...total, name: nameOf(total) }));
    const metric = oneOf(METRICS, query.metric, sum(totals).estimated_cost_usd > 0 ? "cost" : "tokens"); // free models would chart as nothing
    return h(
      "div.page",
      header,
      headline(totals),
      chartCard(totals, days, { ...view, metric }),
      breakdown(rows, groups, view, filters),
    );
  } catch (error) {
    return h("div.page", header, badFilter(section, owners, error));
  }
}
