// Modal dialogs. They belong to the page, and go with it.

import { h } from "../lib/dom.js";
import { reload } from "../lib/route.js";
import { actions } from "./actions.js";
import { button } from "./parts.js";

export const closeButton = (label = "Close") => button(label, ({ target }) => target.closest("dialog").close());

export function showDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), content);
  document.querySelector("main").appendChild(dialog).showModal();
  return dialog;
}

/** `submit` changes what the page lists. Unless the caller has an `after` for its outcome, the page is loaded again. */
export function showForm({ title, verb, submit, after = reload, nameOf }, ...fields) {
  const { problem, form } = actions(nameOf);
  async function finish() {
    const outcome = await submit();
    dialog.close();
    after(outcome);
  }
  const footer = h("footer.row", closeButton("Cancel"), h("button.primary", verb));
  const dialog = showDialog(title, form(".stack", finish, fields, problem, footer));
  dialog.classList.add("narrow");
}
