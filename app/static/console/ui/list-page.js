// A filtered, paged list. The filters and the page are in the address.

import { get, withAgentKeys } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { field, form, pageHeader, table } from "./parts.js";
import { emptyState } from "./states.js";

const PAGE_SIZE = 25;

export const OWNER_FILTERS = [
  { name: "agent_key", label: "Agent" },
  { name: "tenant_key", label: "Tenant" },
  { name: "user_key", label: "User" },
];

function filterControl({ name, choices }, value) {
  const attributes = { name, id: `filter-${name}` };
  if (!choices) return h("input", { ...attributes, value, placeholder: "Any", autocomplete: "off" });
  const options = choices.map((choice) =>
    h("option", { value: choice, selected: choice === value }, capitalized(choice)),
  );
  return h("select", attributes, h("option", { value: "" }, "Any"), options);
}

function filterForm(section, filters, chosen) {
  const controls = filters.map((filter) => filterControl(filter, chosen[filter.name]));
  controls[0].ariaKeyShortcuts = "/";
  const apply = () => go(href(section, Object.fromEntries(controls.map(({ name, value }) => [name, value.trim()]))));
  const fields = filters.map(({ label }, index) => field(label, controls[index]));
  return form(".filters", apply, fields, h("button", { id: "filter" }, "Filter"));
}

export async function listPage({ section, query, signal }, { filters, columns, whenEmpty }) {
  const chosen = Object.fromEntries(filters.map(({ name }) => [name, query[name]]));
  const frame = (...content) =>
    h("div.page", pageHeader(capitalized(section)), filterForm(section, filters, chosen), content);
  const noMatch = (advice) =>
    frame(emptyState(section, "Nothing matches", advice, h("a.button", { href: href(section) }, "Clear the filters")));

  let page;
  try {
    page = await get(`/${section}`, { ...chosen, cursor: query.cursor, limit: PAGE_SIZE }, signal);
  } catch (error) {
    // A bad filter keeps its form, so that it can be corrected.
    if (error.status === 400 || error.status === 403) return noMatch(error.message);
    throw error;
  }
  if (!page.items.length) {
    if (Object.values(query).some(Boolean)) return noMatch("A filter must match the whole value.");
    return frame(emptyState(section, `No ${capitalized(section)} yet`, whenEmpty));
  }
  const pageLink = (label, cursor) => h("a.button", { id: label, href: href(section, { ...chosen, cursor }) }, label);
  const links = [query.cursor && pageLink("Newest"), page.has_more && pageLink("Older", page.next_cursor)];
  return frame(table(columns, await withAgentKeys(page.items)), h("nav.row.pager", { "aria-label": "Pages" }, links));
}
