// Where a turn's time went: queued, running and waiting.

import { fill, h } from "../lib/dom.js";
import { capitalized, duration } from "../lib/format.js";
import { isLive } from "./feed.js";

/** Each live status that the turn has passed through, with its length. */
export function spans(changes) {
  const times = [...changes.map((change) => Date.parse(change.occurred_at)), Date.now()];
  return changes
    .map(({ status }, index) => ({ status, milliseconds: Math.max(0, times[index + 1] - times[index]) }))
    .filter(({ status }) => isLive(status));
}

function draw(node, changes) {
  const passed = spans(changes);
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

export function timeline(changes) {
  const node = draw(h("div.timeline"), changes);
  if (isLive(changes.at(-1)?.status)) {
    const ticking = setInterval(() => {
      if (node.isConnected) draw(node, changes);
      else clearInterval(ticking);
    }, 500);
  }
  return node;
}
