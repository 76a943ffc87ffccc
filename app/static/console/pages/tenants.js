// Tenants, with what each has spent against its cap.

import { identity, patch } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dollars } from "../lib/format.js";
import { href } from "../lib/route.js";
import { showForm } from "../ui/dialogs.js";
import { listPage } from "../ui/list-page.js";
import { badge, button, field, select } from "../ui/parts.js";

const PERIODS = { month: "this month", day: "today" };
const NEAR_CAP = 0.8;

function standing({ suspended, spend_cap: cap, spent_usd: spent }) {
  if (suspended) return "suspended";
  if (cap && spent >= cap.usd) return "at_cap";
  return cap && spent >= NEAR_CAP * cap.usd ? "near_cap" : "active";
}

function spend(tenant) {
  const { spend_cap: cap, spent_usd: spent } = tenant;
  if (!cap) return `${dollars(spent)} this month, with no cap`;
  const used = h("i", {
    "data-status": standing(tenant),
    style: { width: `${spent >= cap.usd ? 100 : (100 * spent) / cap.usd}%` },
  });
  return [`${dollars(spent)} of ${dollars(cap.usd)} ${PERIODS[cap.period]}`, h("span.lane", used)];
}

function edit({ tenant_key: key, spend_cap: cap, suspended }) {
  const usd = h("input", { type: "number", min: 0, step: "any", value: cap?.usd, placeholder: "No cap" });
  const period = select({ month: "A month (UTC)", day: "A day (UTC)" }, cap?.period);
  const isSuspended = h("input", { type: "checkbox", checked: suspended });
  function submit() {
    const spendCap = usd.value === "" ? null : { usd: usd.valueAsNumber, period: period.value };
    return patch(`/tenants/${encodeURIComponent(key)}`, { spend_cap: spendCap, suspended: isSuspended.checked });
  }
  const fields = [field("Cap in dollars", usd), field("For", period), h("label.check", isSuspended, "Suspended")];
  showForm({ title: key, verb: "Save", submit, nameOf: () => "The cap" }, fields);
}

function controls(tenant) {
  const links = Object.entries({ usage: "Usage", sessions: "Sessions" }).map(([section, label]) =>
    h("a", { href: href(section, { tenant_key: tenant.tenant_key }) }, label),
  );
  return h("span.tools", links, identity.is_admin && button("Edit", () => edit(tenant), ".quiet"));
}

const LIST = {
  columns: [
    { title: "Tenant", cell: (tenant) => tenant.tenant_key },
    { title: "Status", cell: (tenant) => badge(standing(tenant)) },
    { title: "Spend", cell: spend },
    { title: "Provider keys", cell: (tenant) => (tenant.use_own_keys ? "Its own" : "The App's") },
    { title: "", cell: controls, isNumber: true },
  ],
  whenEmpty: ["No tenants yet", "A tenant is one of your customers. Name one with tenant_key, and it is listed here."],
};

export const tenantsPage = (route) => listPage(route, LIST);
