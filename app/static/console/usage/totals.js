// Sums of the ledger, in the shape of `/v1/usage/summary`.

import { get, getAll, reachesBeyondASession } from "../lib/api.js";
import { TOKEN_KINDS } from "../lib/format.js";

const SUMS = ["calls", "unpriced_calls", "estimated_cost_usd", ...Object.keys(TOKEN_KINDS)];

export const sum = (totals) =>
  Object.fromEntries(SUMS.map((name) => [name, totals.reduce((soFar, one) => soFar + one[name], 0)]));

export const summary = (groupBy, filters, signal) =>
  getAll("/usage/summary", { ...filters, group_by: groupBy, limit: 10_000 }, signal);

async function asTotal({ model_calls: calls, estimated_cost: cost, ...bucket }, signal) {
  const isFree = Number(cost) === 0;
  const model =
    isFree &&
    (await get(`/models/${bucket.provider}/${encodeURIComponent(bucket.model)}`, {}, signal).catch(() => null));
  const isUnpriced = isFree && model?.pricing.status !== "priced";
  return { ...bucket, calls, unpriced_calls: isUnpriced ? calls : 0, estimated_cost_usd: Number(cost) };
}

/** A key that is bound to a Session cannot read the ledger, and gets that Session's daily usage. */
export async function byDayAndModel(filters, signal) {
  if (reachesBeyondASession()) return summary("day,model", filters, signal);
  const { items } = await get("/usage/daily", filters, signal);
  return Promise.all(items.map((bucket) => asTotal(bucket, signal)));
}

/** One total for each name, with that `name` and the `parts` that it sums. */
export const grouped = (totals, nameOf) =>
  [...Map.groupBy(totals, nameOf)].map(([name, parts]) => ({ name, parts, ...sum(parts) }));
