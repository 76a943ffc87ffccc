import { h } from "../lib/dom.js";
import { field, form } from "../ui/parts.js";
import { brand } from "../ui/shell.js";

export function signInPage(problem, onKey) {
  const key = h("input.mono", { type: "password", required: true, autocomplete: "off" });
  return h(
    "main.gate",
    form(
      ".card",
      () => onKey(key.value),
      brand(),
      h("h1", "Sign in to the console"),
      h("p.notice.bad", { role: "alert" }, problem),
      field("API key", key),
      h("button.primary", "Sign in"),
      h("p.hint", "The key stays in this tab. To make one, run ", h("code", "turnkeep keys create --app NAME"), "."),
    ),
  );
}
