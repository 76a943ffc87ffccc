// Shows a request as code, ready to copy.

import { h } from "../lib/dom.js";
import { copyButton } from "../ui/actions.js";
import { closeButton, showDialog } from "../ui/dialogs.js";
import { button } from "../ui/parts.js";
import { SNIPPETS } from "./snippets.js";

export function showCode(request) {
  const code = h("pre", { tabindex: 0 });
  const choices = Object.keys(SNIPPETS).map((language) => button(language, () => choose(language)));

  function choose(language) {
    for (const choice of choices) choice.ariaPressed = choice.textContent === language;
    code.textContent = SNIPPETS[language](location.origin, request);
  }

  choose("curl");
  const hint = h("span.hint", "Set TURNKEEP_API_KEY before you run it.");
  const footer = h(
    "footer.row",
    hint,
    closeButton(),
    copyButton(() => code.textContent, ".primary"),
  );
  showDialog("Request as code", h("div.row", h("div.segments", choices)), code, footer);
}
