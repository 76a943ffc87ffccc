// What surrounds every page: navigation, and where focus goes when the page changes.

import { identity } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { href } from "../lib/route.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";
import { sections } from "./sections.js";
import { switchTheme } from "./theme.js";

export const brand = () => h("div.brand", h("img", { src: "/console/icon.svg", alt: "" }), h("span", "turnkeep"));

export function shell(onSignOut) {
  const main = h("main", { tabindex: -1 });
  const links = new Map(sections().map((name) => [name, h("a", { href: href(name) }, icon(name), capitalized(name))]));
  const iconButton = (name, label, onclick) =>
    h("button.quiet", { "aria-label": label, title: label, onclick }, icon(name));
  const footer = h(
    "footer",
    h(
      "span.muted",
      `${identity.is_admin ? "Admin" : identity.effective_profile} key`,
      identity.tenant_key && ` for ${identity.tenant_key}`,
    ),
    iconButton("theme", "Switch theme", switchTheme),
    iconButton("leave", "Sign out", onSignOut),
  );
  const sidebar = h("header.sidebar", brand(), h("nav", { "aria-label": "Sections" }, [...links.values()]), footer);
  return {
    node: h(
      "div.shell",
      button("Skip to content", () => main.focus(), ".skip"),
      sidebar,
      main,
    ),

    leaveFor(section) {
      main.ariaBusy = "true";
      for (const [name, link] of links) link.ariaCurrent = name === section ? "page" : null;
    },

    show(page) {
      const focusedId = document.activeElement.id;
      const isFirstPage = !main.firstChild;
      fill(main, page);
      main.ariaBusy = null;
      main.scrollTop = 0;
      document.title = `${main.querySelector("h1").textContent} · turnkeep`;
      if (isFirstPage) return;
      const sameControl = focusedId ? document.getElementById(focusedId) : null;
      (sameControl ?? main).focus();
    },
  };
}

addEventListener("keydown", (event) => {
  const field = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key !== "/" || !field || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  field.focus();
});
