// Small pieces that several pages use.

import { h } from "../lib/dom.js";
import { inWords, moment, shortId } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { href } from "../lib/route.js";

export const badge = (status) => h("span.badge", { "data-status": status }, inWords(status));
// The API calls a turn that was interrupted `completed`.
export const turnStatus = (turn) => (turn.stop_reason === "interrupted" ? "interrupted" : turn.status);
export const button = (label, onclick, classes = "") => h(`button${classes}`, { type: "button", onclick }, label);
export const time = (when, format = moment) => h("time", { datetime: when, title: when }, format(when));
export const idLink = (section, id) => h("a.mono", { href: href(`${section}/${id}`), title: id }, shortId(id));
export const codeBlock = (value) => h("pre", typeof value === "string" ? value : prettyJson(value));
export const pageHeader = (title, ...rest) => h("header.page-header", h("h1", title), rest);

export function field(label, control) {
  control.ariaLabel = label; // or the name would include a textarea's text and a select's options
  return h("label.field", h("span", label), control);
}

export function form(selector, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(event);
  };
  return h(`form${selector}`, { onsubmit }, children);
}

/** Named values; those that are missing are left out. */
export function factList(values) {
  const known = Object.entries(values ?? {}).filter(([, value]) => value || value === 0);
  return (
    known.length > 0 &&
    h(
      "dl.facts",
      known.map(([name, value]) => [h("dt", name), h("dd", value)]),
    )
  );
}

export function facts(title, values) {
  const list = factList(values);
  return list && h("section", h("h2", title), list);
}

/** `options` maps each value to its label. */
export function select(options, chosen, attributes = {}) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, Object.entries(options).map(option));
}

/** A column is {title, cell, isNumber}. On a narrow screen, each row is a card of labelled values. */
export function table(columns, records) {
  const cell = (tag, column, content) =>
    h(`${tag}${column.isNumber ? ".number" : ""}`, { "data-label": column.title }, h("div", content));
  const head = h(
    "tr",
    columns.map((column) => cell("th", column, column.title)),
  );
  const rows = records.map((record) =>
    h(
      "tr",
      columns.map((column) => cell("td", column, column.cell(record))),
    ),
  );
  return h("div.card.table", h("table", h("thead", head), h("tbody", rows)));
}

/** A conversation beside a panel. A narrow screen shows one of them at a time. */
export function splitPage({ title, actions, body, panelName, panel }) {
  function togglePanel() {
    const isShown = page.classList.toggle("shows-panel");
    toggle.ariaExpanded = isShown;
  }
  const toggle = button(panelName, togglePanel, ".panel-toggle");
  toggle.ariaExpanded = false;
  const header = pageHeader(title, h("div.row", actions, toggle));
  const page = h("div.split", header, body, h("aside", { "aria-label": panelName }, panel));
  return page;
}
