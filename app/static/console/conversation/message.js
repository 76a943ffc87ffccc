// One message of a transcript, or the preview of one being written.

import { h } from "../lib/dom.js";
import { capitalized, clock } from "../lib/format.js";
import { markdown } from "../markdown/markdown.js";
import { passage } from "../markdown/passage.js";
import { actions, copyButton } from "../ui/actions.js";
import { icon } from "../ui/icons.js";
import { button, codeBlock, time } from "../ui/parts.js";
import { medium } from "./media.js";

const PHASES = { commentary: "Commentary", final_answer: "Final answer" };

export const textOf = (content, between = "\n") =>
  typeof content === "string" ? content : content.flatMap(({ text }) => text ?? []).join(between);

/** One line that opens to the whole value. */
function disclosure(iconName, title, value, isError = false) {
  const gist = (typeof value === "string" ? value : JSON.stringify(value ?? null)).slice(0, 200);
  const node = h(`details.tool${isError ? ".bad" : ""}`, h("summary", icon(iconName), h("b", title), h("code", gist)));
  node.addEventListener("toggle", () => node.append(codeBlock(value)), { once: true });
  return node;
}

function blockNode(block, message, toolNames) {
  switch (block.type) {
    case "text":
      return h("div.plain", block.text);
    case "tool_use":
    case "server_tool_use":
      return disclosure("call", block.name, block.input);
    case "tool_result": {
      const title = `${toolNames.get(block.tool_use_id) ?? "Tool"} ${block.is_error ? "failed" : "returned"}`;
      return disclosure("result", title, block.content, block.is_error);
    }
    case "image":
    case "document":
      return medium(message.session_id, block);
    case "redacted":
      return h("p.muted", "Nothing in this message is public.");
    default:
      return disclosure("result", block.type, block);
  }
}

/** An assistant's text blocks that follow one another are one passage. */
function blockNodes(message, toolNames) {
  const runs = [];
  for (const block of message.content) {
    if (message.role !== "assistant" || block.type !== "text") runs.push(block);
    else if (Array.isArray(runs.at(-1))) runs.at(-1).push(block);
    else runs.push([block]);
  }
  return runs.map((run) => (Array.isArray(run) ? passage(run) : blockNode(run, message, toolNames)));
}

function sourceToggle(text) {
  let source = null;
  function toggle() {
    if (source) source.remove();
    source = source ? null : node.closest("article").appendChild(h("pre.source", text));
    node.ariaPressed = Boolean(source);
  }
  const node = button("Source", toggle, ".quiet");
  node.ariaPressed = false;
  return node;
}

export function messageNode(message, toolNames, { isReplaced, edit }) {
  const { role, phase, content, sequence, created_at: createdAt } = message;
  const text = textOf(content, role === "assistant" ? "" : "\n");
  const controls = edit && actions();
  const header = h(
    "header",
    h("b", capitalized(role)),
    phase && h("span.phase", { "data-phase": phase }, PHASES[phase] ?? phase),
    h(
      "span.tools",
      edit && controls.button("Edit", () => edit(message), ".quiet"),
      text && [role === "assistant" && sourceToggle(text), copyButton(() => text, ".quiet")],
    ),
    time(createdAt, clock),
  );
  const attributes = { "data-role": role, "data-sequence": sequence, "data-replaced": isReplaced };
  return h("article.message", attributes, role !== "tool" && header, blockNodes(message, toolNames), controls?.problem);
}

export function previewNode(parts) {
  return h(
    "article.message.preview",
    h("header", h("b", "Assistant"), h("span.phase", parts.at(-1).isThinking ? "Thinking" : "Writing")),
    parts.map(({ isThinking, text }) => (isThinking ? h("div.plain.thinking", text) : markdown(text))),
  );
}
