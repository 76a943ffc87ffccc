// Which page an address means.

import { ApiError } from "../lib/api.js";
import { sections } from "../ui/sections.js";
import { approvalsPage } from "./approvals.js";
import { deliveriesPage } from "./deliveries.js";
import { invocationPage, invocationsPage } from "./invocations.js";
import { keysPage } from "./keys.js";
import { playgroundPage } from "./playground.js";
import { schedulesPage } from "./schedules.js";
import { sessionPage, sessionsPage } from "./sessions.js";
import { tenantsPage } from "./tenants.js";
import { usagePage } from "./usage.js";

const PAGES = new Map([
  ["playground", { whole: playgroundPage, one: playgroundPage }],
  ["sessions", { whole: sessionsPage, one: sessionPage }],
  ["invocations", { whole: invocationsPage, one: invocationPage }],
  ["approvals", { whole: approvalsPage }],
  ["schedules", { whole: schedulesPage }],
  ["usage", { whole: usagePage }],
  ["tenants", { whole: tenantsPage }],
  ["keys", { whole: keysPage }],
  ["deliveries", { whole: deliveriesPage }],
]);

export function pageFor(route) {
  const section = route.section || sections()[0];
  const render = PAGES.get(section)?.[route.id ? "one" : "whole"];
  if (!render) throw new ApiError("The console has no page at this address.", { status: 404 });
  if (!sections().includes(section)) throw new ApiError("This kind of key cannot use this page.", { status: 403 });
  return { section, render };
}
