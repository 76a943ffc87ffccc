// A filtered, paged list. The filters and the page are in the address.

import { get, withAgentKeys } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { inFormWords } from "./actions.js";
import { field, form, pageHeader, select, table } from "./parts.js";
import { emptyState } from "./states.js";

const PAGE_SIZE = 25;

export const TENANT_FILTER = { name: "tenant_key", label: "Tenant" };
export const USER_FILTER = { name: "user_key", label: "User" };
export const OWNER_FILTERS = [{ name: "agent_key", label: "Agent" }, TENANT_FILTER, USER_FILTER];

function filterControl({ name, choices }, value) {
  const attributes = { name, id: `filter-${name}` };
  if (!choices) return h("input", { ...attributes, value, placeholder: "Any", autocomplete: "off" });
  return select({ "": "Any", ...Object.fromEntries(choices.map((one) => [one, capitalized(one)])) }, value, attributes);
}

export const chosenFilters = (filters, query) => Object.fromEntries(filters.map(({ name }) => [name, query[name]]));

/** `chosen` may hold more than the filters, which is kept. */
export function filterForm(section, filters, chosen) {
  const controls = filters.map((filter) => filterControl(filter, chosen[filter.name]));
  controls[0].ariaKeyShortcuts = "/";
  const typed = () => Object.fromEntries(controls.map(({ name, value }) => [name, value.trim()]));
  const fields = filters.map(({ label }, index) => field(label, controls[index]));
  return form(
    ".filters",
    () => go(href(section, { ...chosen, ...typed() })),
    fields,
    h("button", { id: "filter" }, "Filter"),
  );
}

export const noMatch = (section, advice) =>
  emptyState(section, "Nothing matches", advice, h("a.button", { href: href(section) }, "Clear the filters"));

/** A bad filter keeps its page and its form, so that it can be corrected. Any other error is thrown on. */
export function badFilter(section, filters, error) {
  if (error.status !== 400 && error.status !== 403) throw error;
  return noMatch(
    section,
    inFormWords(error, (name) => filters.find((filter) => filter.name === name)?.label),
  );
}

export function pager(section, chosen, cursor, nextCursor) {
  const pageLink = (label, place) =>
    h("a.button", { id: label, href: href(section, { ...chosen, cursor: place }) }, label);
  return h(
    "nav.row.pager",
    { "aria-label": "Pages" },
    cursor && pageLink("First"),
    nextCursor && pageLink("Next", nextCursor),
  );
}

/** `above` goes under the heading, and `action` beside it. */
export async function listPage({ section, query, signal }, { filters = [], columns, whenEmpty, action, above }) {
  const chosen = chosenFilters(filters, query);
  const header = [
    pageHeader(capitalized(section), action),
    above,
    filters.length > 0 && filterForm(section, filters, chosen),
  ];
  try {
    const page = await get(`/${section}`, { ...chosen, cursor: query.cursor, limit: PAGE_SIZE }, signal);
    if (page.items.length) {
      const rows = table(columns, await withAgentKeys(page.items));
      return h("div.page", header, rows, pager(section, chosen, query.cursor, page.next_cursor));
    }
  } catch (error) {
    return h("div.page", header, badFilter(section, filters, error));
  }
  const isFiltered = Object.values(query).some(Boolean);
  return h(
    "div.page",
    header,
    isFiltered ? noMatch(section, "A filter must match the whole value.") : emptyState(section, ...whenEmpty),
  );
}
