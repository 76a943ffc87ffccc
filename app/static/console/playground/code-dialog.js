// Shows a request as code, ready to copy.

import { h } from "../lib/dom.js";
import { newKey } from "../lib/idempotency.js";
import { button } from "../ui/parts.js";
import { SNIPPETS } from "./snippets.js";

async function copy(node) {
  if (navigator.clipboard) return navigator.clipboard.writeText(node.textContent);
  getSelection().selectAllChildren(node); // plain HTTP has no clipboard API
  document.execCommand("copy");
}

export function showCode(request, parent) {
  const body = { idempotency_key: newKey(), ...request };
  const code = h("pre", { tabindex: 0 });
  const outcome = h("span.muted", { role: "status" });
  const choices = Object.keys(SNIPPETS).map((language) => button(language, () => choose(language)));

  function choose(language) {
    for (const choice of choices) choice.ariaPressed = choice.textContent === language;
    code.textContent = SNIPPETS[language](`${location.origin}/v1/invocations`, body);
    outcome.textContent = "";
  }

  async function copyAndTell() {
    outcome.textContent = await copy(code).then(
      () => "Copied",
      () => "The browser refused to copy.",
    );
  }

  const dialog = h(
    "dialog",
    { "aria-label": "Request as code", onclose: () => dialog.remove() },
    h("header.row", h("h2", "Request as code"), h("div.segments", choices)),
    code,
    h(
      "footer.row",
      h("span.hint", "Set TURNKEEP_API_KEY before you run it."),
      outcome,
      button("Close", () => dialog.close()),
      button("Copy", copyAndTell, ".primary"),
    ),
  );
  choose("curl");
  parent.appendChild(dialog).showModal();
}
