// Code spans, emphasis and links, in one pass. Every look-ahead and look-back is bounded, so time is linear.

import { h } from "../lib/dom.js";

const TOKEN = /\\[!-/:-@[-`{-~]|`+|\*+|_+|~~|!?\[|\]|\n|https?:\/\/[^\s<>[\]`"]+/g;
const DESTINATION = /\(((?:[^\s()]|\([^\s()]{0,200}\)){0,2000})(?: "[^"\n]{0,200}")?\)/y;
const TAGS = { "*": "em", _: "em", "**": "strong", __: "strong", "~~": "del" };
const MAX_OPEN = 12;

/** Anything but a web or mail address is left as its label. */
export function link(address, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(address)) return h("span", label);
  return h("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer nofollow" }, label);
}

/** Maps where each run of backticks starts to where the next run of the same length does. */
function codeSpanEnds(text) {
  const ends = new Map();
  const lastOfLength = new Map();
  for (const { 0: run, index } of text.matchAll(/`+/g)) {
    if (lastOfLength.has(run.length)) ends.set(lastOfLength.get(run.length), index);
    lastOfLength.set(run.length, index);
  }
  return ends;
}

const isBracket = ({ marker }) => marker.endsWith("[");
const isWordCharacter = (character) => /[\p{L}\p{N}]/u.test(character);

class InlineParser {
  nodes = [];
  open = []; // markers that await their closer; each stands in `nodes` as text until then
  position = 0;

  constructor(text) {
    this.text = text;
    this.codeEnds = codeSpanEnds(text);
  }

  parse() {
    while (true) {
      TOKEN.lastIndex = this.position;
      const match = TOKEN.exec(this.text);
      this.nodes.push(this.text.slice(this.position, match?.index));
      if (!match) return this.nodes;
      this.position = TOKEN.lastIndex;
      this.take(match[0], match.index);
    }
  }

  take(token, start) {
    if (token[0] === "\\") this.nodes.push(token[1]);
    else if (token === "\n") this.nodes.push(h("br"));
    else if (token[0] === "`") this.codeSpan(token, start);
    else if (token[0] === "h") this.bareAddress(token, start);
    else if (token === "]") this.closeBracket();
    else if (token.endsWith("[")) this.begin(token);
    else this.emphasis(token, start);
  }

  begin(marker) {
    this.open.push({ marker, at: this.nodes.push(marker) - 1 });
    if (this.open.length > MAX_OPEN) this.open.shift();
  }

  /** Replaces an open marker, and all that follows it, with one node. */
  end(index, wrap) {
    const [{ marker, at }] = this.open.splice(index);
    this.nodes.push(wrap(this.nodes.splice(at).slice(1), marker));
    return marker;
  }

  codeSpan(run, start) {
    const end = this.codeEnds.get(start);
    if (end === undefined) return this.nodes.push(run);
    this.nodes.push(h("code", this.text.slice(this.position, end)));
    this.position = end + run.length;
  }

  bareAddress(token, start) {
    const trailing = token.includes("(") ? ".,;:!?*_~'" : ".,;:!?*_~')";
    let length = token.length;
    while (trailing.includes(token[length - 1])) length--;
    const address = token.slice(0, length);
    this.nodes.push(this.open.some(isBracket) ? address : link(address, address));
    this.position = start + length;
  }

  closeBracket() {
    const index = this.open.findLastIndex(isBracket);
    DESTINATION.lastIndex = this.position;
    const destination = index >= 0 && DESTINATION.exec(this.text);
    if (destination) {
      this.position = DESTINATION.lastIndex;
      // An image becomes a link: loading it would tell its host what the model put in the address.
      this.end(index, (label, marker) => link(destination[1], marker === "![" ? ["Image: ", label] : label));
    } else {
      this.nodes.push("]");
      if (index >= 0) this.open.splice(index, 1);
    }
  }

  emphasis(run, start) {
    const [before, after] = [this.text[start - 1] ?? " ", this.text[this.position] ?? " "];
    const isEdge = (inner, outer) => /\S/.test(inner) && !(run[0] === "_" && isWordCharacter(outer));
    let rest = run;
    while (isEdge(before, after)) {
      const index = this.open.findLastIndex(({ marker }) => rest.startsWith(marker));
      if (index < 0) break;
      rest = rest.slice(this.end(index, (inside, marker) => h(TAGS[marker], inside)).length);
    }
    if (!rest || rest.length > 3 || !isEdge(after, before)) return this.nodes.push(rest);
    if (rest.length % 2) this.begin(rest[0]);
    if (rest.length > 1) this.begin(rest.slice(0, 2));
  }
}

export const inline = (text) => new InlineParser(text).parse();
