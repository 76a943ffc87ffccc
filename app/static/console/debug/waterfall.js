// A turn's steps on one time line. Each opens to its details.

import { turnStamp } from "../conversation/records.js";
import { spans } from "../conversation/timeline.js";
import { get, getAll, mayReadModelCalls } from "../lib/api.js";
import { fill, h, keyedChildren } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { actions } from "../ui/actions.js";
import { stepsOf } from "./steps.js";

function row({ kind, title, note, status, details }) {
  const label = h("span.step-name", h("span.muted", kind), " ", h("b", title), note && h("small", note));
  const summary = h("summary", label, h("span.lane", h("i")), h("span.took"));
  const node = h("details.step", { "data-status": status }, summary);
  node.addEventListener("toggle", () => node.append(h("div.stack", details())), { once: true });
  return node;
}

function place(node, { start, end }, whole) {
  const percent = (milliseconds) =>
    `${Math.min(100, (100 * Math.max(0, milliseconds)) / (whole.end - whole.start || 1))}%`;
  const length = (end ?? whole.end) - start;
  Object.assign(node.querySelector(".lane i").style, {
    marginLeft: percent(start - whole.start),
    width: percent(length),
  });
  fill(node.querySelector(".took"), duration(Math.max(0, length)), end === null && "…");
}

export function waterfall(feed) {
  const { problem, report } = actions();
  const rows = h("div");
  const setRows = keyedChildren(rows);
  const node = h("section.card.waterfall", { "aria-label": "Waterfall", hidden: true }, rows, problem);
  let found = null; // {calls, children}
  let reads = 0;

  function draw() {
    const turn = feed.lastTurn;
    if (!turn || !found) return (node.hidden = true);
    const passed = spans(turn);
    const running = passed.filter(({ status }) => status === "running");
    const steps = stepsOf({ invocation: turn.invocation, messages: feed.messagesOf(turn), running, ...found });
    setRows(
      steps.map((step) => ({ key: `${step.key} ${step.kind} ${step.end} ${step.note}`, build: () => row(step) })),
    );
    steps.forEach((step, index) =>
      place(rows.children[index], step, { start: passed[0].start, end: passed.at(-1).end }),
    );
    node.hidden = !steps.length;
  }

  async function read() {
    const [id, number] = [feed.invocationId, ++reads];
    const [calls, children] = await Promise.all([
      mayReadModelCalls() ? get(`/invocations/${id}/model-calls`, {}, feed.signal) : { items: null },
      getAll("/invocations", { parent_id: id }, feed.signal),
    ]);
    if (number === reads) found = { calls: calls.items, children };
    fill(problem);
    draw();
  }

  function fail(error) {
    report(error);
    node.hidden = feed.hasStopped;
  }

  feed.watch(
    () => feed.isLoaded && feed.lastTurn && turnStamp(feed.lastTurn),
    () => (feed.isLoaded && feed.lastTurn ? read().catch(fail) : draw()),
  );
  poll(feed.signal, async () => (feed.liveTurn || problem.firstChild) && read()); // a try that fails is in no transcript
  return node;
}
