// Draws a Feed. Only a window of its messages is in the page, however many there are.

import { fill, h, keyedChildren } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { actions } from "../ui/actions.js";
import { emptyState } from "../ui/states.js";
import { WINDOW } from "./feed.js";
import { Following } from "./following.js";
import { messageNode, previewNode } from "./message.js";
import { turnStamp } from "./records.js";
import { turnSummary } from "./turn-summary.js";

const STEP = WINDOW / 2; // half of the window stays, so the reader keeps their place

/** `lead` goes above the messages. `editor`, in the playground, has `edit(message)` and `regenerate(turn)`. */
export function transcript(feed, { lead, editor, startsAtTop }) {
  let start = 1;
  const lastStart = () => Math.max(feed.first, feed.last - WINDOW + 1);

  const { problem, button } = actions();
  const rows = h("div.rows");
  const setRows = keyedChildren(rows);
  const earlier = edge(
    "earlier",
    button("Show earlier", () => slide(-STEP), ".repeats"),
  );
  const later = edge(
    "later",
    button("Show later", () => slide(STEP), ".repeats"),
  );
  const toFirst = button("Jump to first", jumpToFirst);
  const toLatest = button("Jump to latest", jumpToLatest);
  const box = h(
    "div.transcript",
    { tabindex: 0, role: "region", "aria-label": "Transcript" },
    lead,
    earlier.node,
    rows,
    later.node,
  );
  const following = new Following(box, () => start < lastStart());
  following.isOn = !startsAtTop;

  function draw() {
    start = following.isOn ? lastStart() : Math.max(feed.first, start);
    setRows(entries(feed, start, editor));
    earlier.show(feed.isLoaded ? start - feed.first : 0);
    later.show(feed.isLoaded ? lastStart() - start : 0);
    toFirst.hidden = earlier.node.hidden;
    toLatest.hidden = later.node.hidden;
    following.settle();
  }

  async function moveTo(sequence) {
    const wanted = Math.min(lastStart(), Math.max(feed.first, sequence));
    await feed.load(wanted, wanted + WINDOW - 1);
    [start, following.isOn] = [wanted, false];
    box.focus({ preventScroll: true });
  }

  async function slide(by) {
    const messages = rows.querySelectorAll("[data-sequence]");
    const anchor = messages[by < 0 ? 0 : messages.length - 1];
    await moveTo(start + by);
    const top = anchor.getBoundingClientRect().top;
    draw();
    box.scrollTop += anchor.getBoundingClientRect().top - top;
    following.settle();
  }

  async function jumpToFirst() {
    await moveTo(feed.first);
    draw();
    box.scrollTop = 0;
  }

  function jumpToLatest() {
    follow();
    box.focus({ preventScroll: true });
  }

  function follow() {
    following.isOn = true;
    draw();
  }

  return { node: h("div.reader", box, h("div.row.jumps", problem, toFirst, toLatest)), draw, follow };
}

function edge(side, control) {
  const label = h("span.muted");
  const node = h("div.row.window-edge", { hidden: true }, label, control);
  function show(hiddenCount) {
    node.hidden = hiddenCount <= 0;
    fill(label, `${count(hiddenCount)} ${side}`);
  }
  return { node, show };
}

function placeholder({ sessionId, isLoaded, hasStopped, invocationId, lastTurn }) {
  const state = (title, advice) => ({ key: title, build: () => emptyState("sessions", title, advice) });
  if (hasStopped) return state("Nothing to show", "The Session has been erased, or this key can no longer read it.");
  if (!sessionId) return state("Run a turn", "Choose a model, give it instructions and tools, and send a message.");
  if (!isLoaded) return { key: "loading", build: () => h("p.state", "Loading…") };
  if (invocationId) return { key: turnStamp(lastTurn), build: () => turnSummary(lastTurn, {}) };
  return state("No messages yet", "The first turn will show here as it runs.");
}

/** The window's rows. A key changes when its row must be drawn again. */
function entries(feed, start, editor) {
  if (!feed.isLoaded || !feed.messages.size) return [placeholder(feed)];
  const rows = [];
  for (let sequence = start; sequence < start + WINDOW && feed.messages.has(sequence); sequence++) {
    const message = feed.messages.get(sequence);
    const turn = feed.turns.get(message.invocation_id);
    const isReplaced = Boolean(turn.invocation.replaced_by);
    const ownEditor = !isReplaced && editor;
    const edit = message.role === "user" && feed.beginsTurn(message) && ownEditor?.edit;
    rows.push({
      key: `${message.id} ${isReplaced}`,
      build: () => messageNode(message, feed.toolNames, { isReplaced, edit }),
    });
    if (feed.messages.get(sequence + 1)?.invocation_id !== turn.id) rows.push(...endOfTurn(feed, turn, ownEditor));
  }
  return rows;
}

function endOfTurn(feed, turn, editor) {
  const parts = feed.preview?.invocationId === turn.id ? [...feed.preview.parts.values()] : [];
  const preview = { key: `preview ${parts.map(({ text }) => text.length)}`, build: () => previewNode(parts) };
  const messages = feed.messagesOf(turn);
  const isLoadedWhole = feed.beginsTurn(messages[0]) && feed.holds(messages[0].sequence, messages.at(-1).sequence);
  const options = { hasTimeline: isLoadedWhole, regenerate: editor?.regenerate };
  const summary = { key: `${turnStamp(turn)} ${isLoadedWhole}`, build: () => turnSummary(turn, options) };
  return parts.length ? [preview, summary] : [summary];
}
