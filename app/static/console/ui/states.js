// What shows when there is nothing to show, or something went wrong.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";

const TITLES = { 0: "No connection", 400: "This link is not valid", 403: "Not allowed", 404: "Not found" };

export const emptyState = (iconName, title, advice, action) =>
  h("div.state", icon(iconName), h("h2", title), h("p", advice), action);

export function errorState(error, retry) {
  return h(
    "div.state",
    { role: "alert" },
    icon("warning"),
    h("h1", TITLES[error.status] ?? "Something went wrong"),
    h("p", error.message),
    error.requestId && h("p.mono", error.requestId),
    h("div.row", button("Try again", retry), h("a.button", { href: "#/" }, "Go to the start")),
  );
}
