// Draws a Feed. Only a window of its messages is in the page, however many there are.

import { fill, h, keyedChildren } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { button } from "../ui/parts.js";
import { emptyState } from "../ui/states.js";
import { turnStamp } from "./feed.js";
import { messageNode, previewNode } from "./message.js";
import { turnSummary } from "./turn-summary.js";

const WINDOW = 100;
const STEP = WINDOW / 2; // half of the window stays, so the reader keeps their place
const NEAR_BOTTOM_PX = 60;

export function transcript(feed) {
  let start = 0;
  let isFollowing = true; // the reader is at the end, and so stays there
  let isDrawDue = false;

  const rows = h("div.rows");
  const setRows = keyedChildren(rows);
  const earlier = pager(
    button("Show earlier", () => slide(-STEP)),
    button("Jump to first", () => jump({ toEnd: false })),
  );
  const later = pager(
    button("Show later", () => slide(STEP)),
    button("Jump to latest", () => jump({ toEnd: true })),
  );
  const node = h(
    "div.transcript",
    { tabindex: 0, role: "region", "aria-label": "Transcript" },
    earlier.node,
    rows,
    later.node,
  );
  const lastStart = () => Math.max(0, feed.messages.length - WINDOW);

  function draw() {
    isDrawDue = false;
    if (!feed.isLoaded) return setRows([{ key: feed.messages.length, build: () => loading(feed) }]);
    if (isFollowing) start = lastStart();
    setRows(entries(feed, start));
    earlier.show(start, "earlier");
    later.show(lastStart() - start, "later");
    if (isFollowing) node.scrollTop = node.scrollHeight;
  }

  function slide(by) {
    const messages = rows.querySelectorAll("[data-sequence]");
    const anchor = messages[by < 0 ? 0 : messages.length - 1];
    const top = anchor.getBoundingClientRect().top;
    start = Math.min(lastStart(), Math.max(0, start + by));
    isFollowing = false;
    draw();
    node.scrollTop += anchor.getBoundingClientRect().top - top;
    node.focus();
  }

  function jump({ toEnd }) {
    start = 0;
    node.scrollTop = 0;
    isFollowing = toEnd; // which makes `draw` move to the end
    draw();
    node.focus();
  }

  // Only scrolling up ends following: a scroll event may also come late, after the content has grown.
  let lastTop = 0;
  node.addEventListener("scroll", () => {
    const isAtEnd = start === lastStart() && node.scrollHeight - node.scrollTop - node.clientHeight < NEAR_BOTTOM_PX;
    isFollowing = isAtEnd || (isFollowing && node.scrollTop >= lastTop);
    lastTop = node.scrollTop;
  });

  function drawSoon() {
    if (!isDrawDue) requestAnimationFrame(draw);
    isDrawDue = true;
  }
  feed.onChange(drawSoon);
  new ResizeObserver(drawSoon).observe(node);
  return node;
}

const loading = ({ messages }) =>
  h("p.state", messages.length ? `Loading… ${plural(messages.length, "message")}` : "Loading…");

function pager(...buttons) {
  const label = h("span.muted");
  const node = h("div.row.window-edge", { hidden: true }, label, buttons);
  function show(hiddenCount, side) {
    node.hidden = hiddenCount === 0;
    fill(label, `${count(hiddenCount)} ${side}`);
  }
  return { node, show };
}

const noMessages = () => emptyState("sessions", "No messages yet", "The first turn will show here as it runs.");

/** The window's rows. A key changes when its row must be drawn again. */
function entries({ messages, turns, toolNames, previews, liveTurn }, start) {
  if (!messages.length) return [{ key: "empty", build: noMessages }];
  const rows = [];
  for (const [offset, message] of messages.slice(start, start + WINDOW).entries()) {
    rows.push({ key: message.id, build: () => messageNode(message, toolNames) });
    const turn = turns.get(message.invocation_id);
    const isLastOfTurn = messages[start + offset + 1]?.invocation_id !== turn.id;
    if (!isLastOfTurn) continue;
    if (turn === liveTurn && previews.size) {
      const parts = [...previews.values()];
      rows.push({ key: `preview ${parts.map(({ text }) => text.length)}`, build: () => previewNode(parts) });
    }
    rows.push({ key: turnStamp(turn), build: () => turnSummary(turn) });
  }
  return rows;
}
