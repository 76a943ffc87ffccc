// A live transcript and, for a key that may use them, the controls of its turn.

import { may, post } from "../lib/api.js";
import { h, keyedChildren, setText } from "../lib/dom.js";
import { button } from "../ui/parts.js";
import { actionRunner } from "../ui/states.js";
import { composer } from "./composer.js";
import { toolAnswer } from "./tool-answer.js";
import { transcript } from "./transcript.js";

function pendingNudge({ content }, withdraw) {
  const { problem, run } = actionRunner();
  const text = typeof content === "string" ? content : content.map((block) => block.text).join("\n");
  const action = button("Withdraw", () => run(withdraw), ".quiet");
  return h("div.card.nudge", h("div.row", h("span.muted", "Nudge queued"), h("span.plain", text), action), problem);
}

/** The live turn's unanswered tool calls and unread nudges. */
function pendingWork(feed) {
  const node = h("div.pending");
  const setChildren = keyedChildren(node);
  feed.onChange(() => {
    const { id, invocation, nudges = [] } = feed.liveTurn ?? {};
    async function act(path, body) {
      await post(`/invocations/${id}/${path}`, body);
      document.getElementById("message")?.focus(); // the form that had the focus is about to go
      await feed.refresh(id);
    }
    const answer = (result) => act("tool-results", { results: [result] });
    const withdraw = (nudge) => act(`pending-inputs/${nudge.id}/cancel`);
    const calls = invocation?.pending_tool_calls ?? [];
    const unread = nudges.filter(({ status }) => status === "pending");
    setChildren([
      ...calls.map((call) => ({ key: call.id, build: () => toolAnswer(call, answer) })),
      ...unread.map((nudge) => ({ key: nudge.id, build: () => pendingNudge(nudge, () => withdraw(nudge)) })),
    ]);
  });
  return node;
}

export function conversation(feed, startTurn) {
  const problem = h("p.notice", { role: "status" });
  const announcement = h("p.unseen", { role: "status" });
  feed.onChange(() => {
    const status = feed.lastTurn?.invocation?.status;
    setText(problem, feed.problem ?? "");
    setText(announcement, status ? `Turn ${status}` : "");
  });
  const controls = [
    may("submit_tool_results") && pendingWork(feed),
    may("cancel_invocation") && composer(feed, startTurn),
  ];
  return h("div.conversation", transcript(feed), h("div.dock", problem, controls), announcement);
}
