// Between a spec and a draft of the playground's form. What the form has no field for is kept as JSON.

import { parseJson, prettyJson } from "../lib/json.js";

/** The draft's `model` when the name is typed into `otherModel`. */
export const OTHER = "other";
const FETCH = { name: "nvoken_fetch", mode: "builtin" };
const REST = "The rest of the spec";

export const modelName = (model) => `${model.provider}/${model.id}`;

const isEditable = ({ mode, max_attempts: attempts }) => mode === "host" && !attempts;
const isPlainFetch = ({ mode, approval }) => mode === "builtin" && !approval;

export function draftOf({ model, instructions = "", tools = [], limits = {}, ...rest }, models) {
  const { max_iterations: maxIterations = "", ...otherLimits } = limits;
  const otherTools = tools.filter((tool) => !isEditable(tool) && !isPlainFetch(tool));
  if (Object.keys(otherLimits).length) rest.limits = otherLimits;
  if (otherTools.length) rest.tools = otherTools;
  const name = model ? modelName(model) : "";
  const isListed = models.some((one) => modelName(one) === name);
  return {
    model: isListed ? name : OTHER,
    otherModel: isListed ? "" : name,
    instructions,
    maxIterations,
    mayFetch: tools.some(isPlainFetch),
    tools: tools.filter(isEditable).map(({ name, description, input_schema: schema, approval }) => ({
      name,
      description,
      schema: prettyJson(schema),
      needsApproval: Boolean(approval),
    })),
    rest: Object.keys(rest).length ? prettyJson(rest) : "",
  };
}

function modelOf(draft) {
  const name = draft.model === OTHER ? draft.otherModel.trim() : draft.model;
  const [provider, ...idParts] = name.split("/");
  if (!idParts.length) throw new Error("Name the model as provider/id, such as local/llama3.2.");
  return { provider, id: idParts.join("/") };
}

function objectIn(text, what) {
  let value;
  try {
    value = parseJson(text);
  } catch (error) {
    throw new Error(`${what} is not JSON: ${error.message}`);
  }
  if (value?.constructor !== Object) throw new Error(`${what} must be a JSON object.`);
  return value;
}

const toolLabel = (tool, index) => tool.name || `tool ${index + 1}`;

function hostTool(tool, index) {
  const { name, description, schema, needsApproval } = tool;
  const inputSchema = objectIn(schema, `The input schema of ${toolLabel(tool, index)}`);
  return { name, description, mode: "host", input_schema: inputSchema, ...(needsApproval && { approval: "required" }) };
}

/** Throws an error fit to show when the form cannot be read. */
export function specOf(draft) {
  const rest = draft.rest.trim() ? objectIn(draft.rest, REST) : {};
  const spec = { model: modelOf(draft), ...rest };
  const tools = [...draft.tools.map(hostTool), ...(draft.mayFetch ? [FETCH] : []), ...[rest.tools ?? []].flat()];
  if (draft.instructions.trim()) spec.instructions = draft.instructions;
  if (tools.length) spec.tools = tools;
  if (draft.maxIterations) spec.limits = { ...rest.limits, max_iterations: Number(draft.maxIterations) };
  return spec;
}

/** The field that a place in the request came from. */
export function fieldAt(path, draft) {
  const [, root, member, index, part] = path.split("/");
  if (root !== "spec") return null;
  if (member === "model") return index === "provider" ? "The model's provider" : "The model";
  if (index === "max_iterations") return "The number of model calls allowed";
  const tool = member === "tools" && draft.tools[index];
  if (tool) return `The ${(part ?? "declaration").replace("_", " ")} of ${toolLabel(tool, Number(index))}`;
  return `In the rest of the spec, ${path.replace("/spec/", "").replaceAll("/", ".")}`;
}
