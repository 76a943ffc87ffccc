// Text blocks as one passage, with each source on its claim. Providers split a passage at each citation, even in mid-sentence.

import { h } from "../lib/dom.js";
import { newKey } from "../lib/idempotency.js";
import { link, markdown } from "./markdown.js";

// Stands in the text while that is parsed. No model can guess it.
const MARK = newKey().replace("-", "");
const MARKS = new RegExp(` ?${MARK}(\\d+)x`);

/** After the claim's last word, where it changes no syntax. */
function withMarks(text, numbers) {
  const marks = numbers.map((number) => ` ${MARK}${number}x`).join("");
  if (!marks) return text;
  const claim = text.trimEnd();
  const space = text.slice(claim.length);
  if (claim.endsWith("```") || claim.endsWith("~~~")) return `${claim}\n${marks}${space}`;
  return claim.endsWith("|") ? `${claim.slice(0, -1)}${marks} |${space}` : claim + marks + space;
}

const titleOf = (source) => String(source.title ?? source.document_title ?? source.url ?? "A source");

function marker(source, index) {
  const number = link(source.url ?? "", `[${index + 1}]`);
  number.title = [titleOf(source), source.cited_text].filter(Boolean).join(": ");
  return h("sup.citation", number);
}

const reference = (source) =>
  h("li", link(source.url ?? "", titleOf(source)), source.cited_text && h("blockquote", String(source.cited_text)));

export function passage(blocks) {
  const sources = [];
  const numbered = (citations = []) => citations.map((source) => sources.push(source) - 1);
  const text = blocks.map((block) => withMarks(block.text, numbered(block.citations))).join("");
  const words = (run) => run.split(MARKS).map((piece, at) => (at % 2 ? marker(sources[piece], Number(piece)) : piece));
  return [
    markdown(text, words),
    sources.length > 0 && h("ol.sources", { "aria-label": "Sources" }, sources.map(reference)),
  ];
}
