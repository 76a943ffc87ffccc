// One message of a transcript, or the preview of one being written.

import { h } from "../lib/dom.js";
import { capitalized, clock, count } from "../lib/format.js";
import { markdown } from "../markdown/blocks.js";
import { link } from "../markdown/inline.js";
import { icon } from "../ui/icons.js";
import { codeBlock, time } from "../ui/parts.js";

const PHASES = { commentary: "Commentary", final_answer: "Final answer" };
const MAX_MARKDOWN_LENGTH = 100_000; // beyond it, the nodes would slow the page

const plain = (text) => h("div.plain", text);
const formatted = (text) => (text.length > MAX_MARKDOWN_LENGTH ? plain(text) : markdown(text));

/** One line that opens to the whole value. */
function disclosure(iconName, title, value, isError = false) {
  const gist = (typeof value === "string" ? value : JSON.stringify(value ?? null)).slice(0, 200);
  const node = h(`details.tool${isError ? ".bad" : ""}`, h("summary", icon(iconName), h("b", title), h("code", gist)));
  node.addEventListener("toggle", () => node.append(codeBlock(value)), { once: true });
  return node;
}

function sources(citations) {
  const linked = citations.filter(({ url }) => url);
  if (!linked.length) return null;
  const titleByUrl = new Map(linked.map(({ url, title }) => [url, String(title ?? url)]));
  const links = [...titleByUrl].map(([url, title]) => link(url, title));
  return h("p.sources", "Sources", links);
}

function blockNode(block, role, toolNames) {
  switch (block.type) {
    case "text":
      return [role === "assistant" ? formatted(block.text) : plain(block.text), sources(block.citations ?? [])];
    case "tool_use":
    case "server_tool_use":
      return disclosure("call", block.name, block.input);
    case "tool_result": {
      const title = `${toolNames.get(block.tool_use_id) ?? "Tool"} ${block.is_error ? "failed" : "returned"}`;
      return disclosure("result", title, block.content, block.is_error);
    }
    case "image":
    case "document":
      return h(
        "p.attachment",
        h("b", block.title ?? capitalized(block.type)),
        `${block.media_type}, ${count(block.bytes)} bytes`,
      );
    case "redacted":
      return h("p.muted", "Nothing in this message is public.");
    default:
      return disclosure("result", block.type, block);
  }
}

/** Providers split one passage at each citation, even in the middle of a sentence. */
function joinPassages(blocks) {
  const joined = [];
  for (const block of blocks) {
    const last = joined.at(-1);
    if (block.type === "text" && last?.type === "text") {
      last.text += block.text;
      last.citations = [...(last.citations ?? []), ...(block.citations ?? [])];
    } else {
      joined.push({ ...block });
    }
  }
  return joined;
}

export function messageNode({ role, phase, content, sequence, created_at: createdAt }, toolNames) {
  const phaseTag = phase && h("span.phase", { "data-phase": phase }, PHASES[phase] ?? phase);
  const blocks = role === "assistant" ? joinPassages(content) : content;
  return h(
    "article.message",
    { "data-role": role, "data-sequence": sequence },
    role !== "tool" && h("header", h("b", capitalized(role)), phaseTag, time(createdAt, clock)),
    blocks.map((block) => blockNode(block, role, toolNames)),
  );
}

export function previewNode(previews) {
  return h(
    "article.message.preview",
    h("header", h("b", "Assistant"), h("span.phase", previews.at(-1).isThinking ? "Thinking" : "Writing")),
    previews.map(({ isThinking, text }) => (isThinking ? h("div.plain.thinking", text) : formatted(text))),
  );
}
