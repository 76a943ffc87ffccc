// Controls that make a request: each shows that it is busy, waits for no other, and says why it failed.

import { fill, h } from "../lib/dom.js";
import { copy } from "../lib/files.js";
import { button, form } from "./parts.js";

const COPIED_MS = 1500;

/** The API names a place in its request, and a person knows a field. `nameOf` takes that path or parameter. */
export function inFormWords({ message, details }, nameOf) {
  const place = details?.location ?? details?.path ?? details?.parameter;
  const name = place && nameOf(place);
  return name ? message.replace(`The query parameter ${place}`, place).replace(place, () => name) : message;
}

/** A place for an error, and makers of buttons and forms that report there. */
export function actions(nameOf = () => null) {
  const problem = h("p.notice.bad.problem", { role: "alert" });
  const report = (error) => fill(problem, inFormWords(error, nameOf));

  async function run(control, action) {
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    fill(problem);
    try {
      await action();
    } catch (error) {
      report(error);
    } finally {
      control.ariaBusy = null;
    }
  }

  return {
    problem,
    report,
    button: (label, action, classes) => button(label, (event) => run(event.currentTarget, action), classes),
    form: (selector, action, ...children) => form(selector, (event) => run(event.currentTarget, action), children),
  };
}

export function copyButton(read, classes) {
  async function copyAndTell() {
    node.textContent = await copy(read()).then(
      () => "Copied",
      () => "The browser refused",
    );
    setTimeout(() => (node.textContent = "Copy"), COPIED_MS);
  }
  const node = button("Copy", copyAndTell, classes);
  node.ariaLive = "polite";
  return node;
}

// A complaint is about what was there before.
addEventListener("input", () => document.querySelectorAll(".problem").forEach((problem) => fill(problem)));

// By the second click of a double-click, the button under the pointer may be another, or mean something else.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button:not(.repeats)")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreSecondClick, { capture: true });
