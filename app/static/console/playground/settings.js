// The playground's form, which edits a draft.

import { h } from "../lib/dom.js";
import { compact } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { button, field } from "../ui/parts.js";
import { modelName, OTHER } from "./spec.js";

const EXAMPLE_TOOL = {
  name: "get_weather",
  description: "Get the current weather in a city.",
  schema: prettyJson({ type: "object", properties: { city: { type: "string" } }, required: ["city"] }),
};

/** Makes a control show and edit one member of an object. */
function bound(control, owner, member) {
  const property = control.type === "checkbox" ? "checked" : "value";
  control[property] = owner[member];
  control.addEventListener("input", () => (owner[member] = control[property]));
  return control;
}

function describe({ description, pricing, context_window_tokens: context }) {
  const price = pricing.status === "priced" && `$${pricing.input} in and $${pricing.output} out per million tokens.`;
  return [description, context && `${compact(context)} context.`, price].filter(Boolean).join(" ");
}

function modelFields(models, draft) {
  const option = (model) => h("option", { value: modelName(model) }, model.display_name);
  const groups = [...Map.groupBy(models, (model) => model.provider)].map(([label, own]) =>
    h("optgroup", { label }, own.map(option)),
  );
  const select = bound(h("select", groups, h("option", { value: OTHER }, "Another model…")), draft, "model");
  const other = field("Provider and ID", bound(h("input", { placeholder: "local/llama3.2" }), draft, "otherModel"));
  const about = h("p.hint");
  function update() {
    const model = models.find((one) => modelName(one) === draft.model);
    other.hidden = draft.model !== OTHER;
    about.textContent = model ? describe(model) : "Any model of an installed provider.";
  }
  select.addEventListener("input", update);
  update();
  return h("section", field("Model", select), other, about);
}

function toolFields(draft, save) {
  const list = h("div.tool-list");
  const add = button("Add a host tool", () => {
    const tool = draft.tools.length
      ? { name: "", description: "", schema: prettyJson({ type: "object" }) }
      : { ...EXAMPLE_TOOL };
    draft.tools.push(tool);
    list
      .appendChild(editor(tool, { open: true }))
      .querySelector("input")
      .focus();
    save();
  });

  function editor(tool, { open }) {
    const title = h("summary.mono", tool.name);
    const remove = () => {
      draft.tools.splice(draft.tools.indexOf(tool), 1);
      node.remove();
      add.focus();
      save();
    };
    const node = h(
      "details.card",
      { open, oninput: () => (title.textContent = tool.name) },
      title,
      field("Name", bound(h("input.mono"), tool, "name")),
      field("Description", bound(h("textarea", { rows: 2 }), tool, "description")),
      field("Input schema", bound(h("textarea.mono", { rows: 6, spellcheck: "false" }), tool, "schema")),
      h("label.check", bound(h("input", { type: "checkbox" }), tool, "needsApproval"), "Needs approval"),
      button("Remove", remove, ".danger"),
    );
    return node;
  }

  list.append(...draft.tools.map((tool) => editor(tool, { open: false })));
  const mayFetch = h("label.check", bound(h("input", { type: "checkbox" }), draft, "mayFetch"), "Fetch web pages");
  return h("section", h("h2", "Tools"), mayFetch, list, add);
}

/** `save` is called after each edit. */
export function settings(models, draft, save) {
  const instructions = h("textarea", { rows: 5, placeholder: "How the agent should behave" });
  const iterations = h("input", { type: "number", min: 1, placeholder: "The server's default" });
  const rest = h("textarea.mono", { rows: 4, spellcheck: "false", placeholder: '{"sampling": {"temperature": 0}}' });
  return h(
    "div.settings",
    { oninput: save },
    modelFields(models, draft),
    h("section", field("Instructions", bound(instructions, draft, "instructions"))),
    toolFields(draft, save),
    h("section", field("Model calls allowed per turn", bound(iterations, draft, "maxIterations"))),
    h("section", field("The rest of the spec", bound(rest, draft, "rest"))),
  );
}
