// Which page an address means.

import { ApiError } from "../lib/api.js";
import { sections } from "../ui/shell.js";
import { invocationPage, invocationsPage } from "./invocations.js";
import { playgroundPage } from "./playground.js";
import { sessionPage, sessionsPage } from "./sessions.js";
import { usagePage } from "./usage.js";

const PAGES = new Map([
  ["playground", { whole: playgroundPage, one: playgroundPage }],
  ["sessions", { whole: sessionsPage, one: sessionPage }],
  ["invocations", { whole: invocationsPage, one: invocationPage }],
  ["usage", { whole: usagePage }],
]);

export function pageFor(route) {
  const section = route.section || sections()[0];
  const render = PAGES.get(section)?.[route.id ? "one" : "whole"];
  if (!render) throw new ApiError("The console has no page at this address.", { status: 404 });
  if (!sections().includes(section)) throw new ApiError("This key can read, but cannot run turns.", { status: 403 });
  return { section, render };
}
