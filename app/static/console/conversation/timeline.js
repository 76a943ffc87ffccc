// Where a turn's time went: queued, running and waiting.

import { fill, h } from "../lib/dom.js";
import { capitalized, duration } from "../lib/format.js";
import { isLive } from "./records.js";

const TICK_MS = 500;

/** Each live status that the turn has passed through, from its start to its end. */
export function spans({ invocation, changes }) {
  const end = Date.parse(invocation.ended_at) || Date.now();
  const found = [{ status: "queued", start: Date.parse(invocation.created_at), end }];
  for (const { status, occurred_at: when } of changes) {
    if (!isLive(status) || status === found.at(-1).status) continue;
    found.at(-1).end = Date.parse(when);
    found.push({ status, start: Date.parse(when), end });
  }
  return found.map((span) => ({ ...span, milliseconds: Math.max(0, span.end - span.start) }));
}

function draw(node, turn) {
  const passed = spans(turn);
  const totals = new Map();
  for (const { status, milliseconds } of passed) totals.set(status, (totals.get(status) ?? 0) + milliseconds);
  const segment = ({ status, milliseconds }) =>
    h("i", {
      "data-status": status,
      title: `${status} ${duration(milliseconds)}`,
      style: { flexGrow: milliseconds + 1 },
    });
  const total = ([status, milliseconds]) =>
    h("span", h("i.swatch", { "data-status": status }), `${capitalized(status)} ${duration(milliseconds)}`);
  return fill(node, h("div.track", passed.map(segment)), h("div.legend", [...totals].map(total)));
}

export function timeline(turn) {
  const node = draw(h("div.timeline"), turn);
  const isTicking = () => node.isConnected && !turn.invocation.ended_at;
  const timer = setInterval(() => (isTicking() ? draw(node, turn) : clearInterval(timer)), TICK_MS);
  return node;
}
