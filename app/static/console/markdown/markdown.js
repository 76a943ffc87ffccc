// CommonMark with tables, built as nodes from markdown-it's tokens. No HTML is ever made or parsed.

import { h } from "../lib/dom.js";
import markdownIt from "../vendor/markdown-it.js";

const MAX_LENGTH = 100_000; // beyond it, the nodes would slow the page
const MAX_NESTING = 40;

const parser = markdownIt({ linkify: true, breaks: true, maxNesting: MAX_NESTING });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // or `setup.py` would be a link

/** Anything but a web or mail address is left as its label. */
export function link(address, ...label) {
  if (!/^(https?:\/\/|mailto:)/i.test(address)) return h("span", label);
  return h("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer nofollow" }, label);
}

function container(token) {
  if (token.type === "link_open") return link(token.attrGet("href"));
  if (token.type === "heading_open") return h(`h${Math.min(6, Number(token.tag[1]) + 2)}`); // below the page's own
  const textAlign = token.attrGet("style")?.split(":")[1];
  return h(token.tag, { start: token.attrGet("start"), style: textAlign && { textAlign } });
}

function leaf(token, words) {
  switch (token.type) {
    case "inline":
      return nodes(token.children, words);
    case "fence":
    case "code_block":
      return h("pre", h("code", words(token.content.replace(/\n$/, ""))));
    case "code_inline":
      return h("code", words(token.content));
    case "image": // which is not loaded
      return link(token.attrGet("src"), "Image: ", words(token.content));
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag);
    default:
      return words(token.content);
  }
}

function nodes(tokens, words) {
  const open = [document.createDocumentFragment()];
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting < 0) open.pop();
    else if (token.nesting > 0) open.push(open.at(-1).appendChild(container(token)));
    else open.at(-1).append(...[leaf(token, words)].flat());
  }
  return open[0];
}

// The parser drops what lies deeper.
const isTooDeep = (tokens) =>
  tokens.some(({ level, children }) => level >= MAX_NESTING - 1 || isTooDeep(children ?? []));

/** `words` turns each run of text into nodes. What cannot be drawn whole is shown as it was written. */
export function markdown(text, words = (run) => run) {
  const tokens = text.length <= MAX_LENGTH && parser.parse(text, {});
  return !tokens || isTooDeep(tokens) ? h("div.plain", words(text)) : h("div.markdown", nodes(tokens, words));
}
