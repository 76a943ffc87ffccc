import { h } from "../lib/dom.js";

/** A textarea in which Enter submits its form and Shift+Enter starts a line. */
export function textBox(attributes) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  return h("textarea", { rows: 1, ...attributes, onkeydown });
}
