// Markdown as DOM nodes. HTML in the source stays text. Each line is read a fixed number of times
// for each level of nesting, and nesting is bounded, so time is linear.

import { h } from "../lib/dom.js";
import { inline } from "./inline.js";

const FENCE = /^( {0,3})(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) /;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) /;
const MAX_DEPTH = 8;

const indentOf = (line) => line.length - line.trimStart().length;
const dedent = (line, width) => line.slice(Math.min(width, indentOf(line)));
const cellsOf = (line) =>
  line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim());

class BlockParser {
  index = 0;

  constructor(lines, depth) {
    Object.assign(this, { lines, depth });
  }

  get line() {
    return this.lines[this.index];
  }

  parse() {
    const nodes = [];
    while (this.index < this.lines.length) {
      if (this.line.trim()) nodes.push((this.specialBlock() ?? this.paragraph).call(this));
      else this.index++;
    }
    return nodes;
  }

  /** The method that reads the block beginning here, unless it is a paragraph. */
  specialBlock() {
    if (FENCE.test(this.line)) return this.code;
    if (HEADING.test(this.line)) return this.heading;
    if (RULE.test(this.line)) return this.rule;
    if (this.depth < MAX_DEPTH && QUOTE.test(this.line)) return this.quote;
    if (this.depth < MAX_DEPTH && ITEM.test(this.line)) return this.list;
    if (this.isAtTable()) return this.table;
  }

  isAtTable() {
    const next = this.lines[this.index + 1] ?? "";
    return this.line.includes("|") && next.includes("|") && cellsOf(next).every((cell) => /^:?-+:?$/.test(cell));
  }

  take() {
    return this.lines[this.index++];
  }

  takeWhile(belongs) {
    const start = this.index;
    while (this.index < this.lines.length && belongs(this.line)) this.index++;
    return this.lines.slice(start, this.index);
  }

  nested(lines) {
    return new BlockParser(lines, this.depth + 1).parse();
  }

  paragraph() {
    const lines = this.takeWhile((line) => line.trim() && !this.specialBlock());
    return h("p", inline(lines.map((line) => line.trim()).join("\n")));
  }

  code() {
    const [, indent, fence] = FENCE.exec(this.take());
    const lines = this.takeWhile((line) => !line.trimStart().startsWith(fence));
    this.index++;
    return h("pre", h("code", lines.map((line) => dedent(line, indent.length)).join("\n")));
  }

  heading() {
    const [prefix, hashes] = HEADING.exec(this.line);
    // The page's own headings keep the first two levels.
    return h(`h${Math.min(6, hashes.length + 2)}`, inline(this.take().slice(prefix.length).trim()));
  }

  rule() {
    this.index++;
    return h("hr");
  }

  quote() {
    const lines = this.takeWhile((line) => QUOTE.test(line));
    return h("blockquote", this.nested(lines.map((line) => line.replace(QUOTE, ""))));
  }

  list() {
    const [, start] = ITEM.exec(this.line);
    const items = [];
    for (let item; (item = ITEM.exec(this.line ?? "")) && Boolean(item[1]) === Boolean(start);) {
      const [width, ownIndent] = [item[0].length, indentOf(this.line)];
      const first = this.take().slice(width);
      const rest = this.takeWhile((line) => !line.trim() || indentOf(line) > ownIndent + 1);
      items.push(h("li", this.nested([first, ...rest.map((line) => dedent(line, width))])));
    }
    return h(start ? "ol" : "ul", { start }, items);
  }

  table() {
    const head = this.take();
    const alignments = cellsOf(this.take()).map((cell) =>
      cell.endsWith(":") ? (cell[0] === ":" ? "center" : "right") : "",
    );
    const cell = (tag, text, column) => h(tag, { style: { textAlign: alignments[column] ?? "" } }, inline(text));
    const row = (tag, line) =>
      h(
        "tr",
        cellsOf(line).map((text, column) => cell(tag, text, column)),
      );
    const body = this.takeWhile((line) => line.includes("|")).map((line) => row("td", line));
    return h("table", h("thead", row("th", head)), h("tbody", body));
  }
}

export const markdown = (text) => h("div.markdown", new BlockParser(text.split(/\r?\n/), 0).parse());
