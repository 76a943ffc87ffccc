// The spec that a draft of the playground's form describes.

import { parseJson } from "../lib/json.js";

/** The draft's `model` when the name is typed into `otherModel`. */
export const OTHER = "other";

function modelOf(draft) {
  const name = draft.model === OTHER ? draft.otherModel.trim() : draft.model;
  const [provider, ...idParts] = name.split("/");
  if (!idParts.length) throw new Error("Name the model as provider/id, such as local/llama3.2.");
  return { provider, id: idParts.join("/") };
}

function hostTool({ name, description, schema }) {
  try {
    return { name, description, mode: "host", input_schema: parseJson(schema) };
  } catch (error) {
    throw new Error(`The input schema of ${name || "a tool"} is not JSON: ${error.message}`);
  }
}

export function specOf(draft) {
  const spec = { model: modelOf(draft) };
  const tools = draft.tools.map(hostTool);
  if (draft.mayFetch) tools.push({ name: "nvoken_fetch", mode: "builtin" });
  if (draft.instructions.trim()) spec.instructions = draft.instructions;
  if (tools.length) spec.tools = tools;
  if (draft.maxIterations) spec.limits = { max_iterations: Number(draft.maxIterations) };
  return spec;
}
