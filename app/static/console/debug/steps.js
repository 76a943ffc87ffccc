// What a turn did, as steps in time: {key, kind, title, note, status, start, end, details()}. An open one has no end.

import { providersWords } from "../conversation/endings.js";
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cost, duration, inWords, tokens } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { actions, copyButton } from "../ui/actions.js";
import { codeBlock, factList, idLink, turnStatus } from "../ui/parts.js";

const OUTCOMES = { ok: "completed", failed: "failed", cut_off: "interrupted" };
const INEXACT = "This was rebuilt, and may differ from what was sent.";

const at = (time) => (time ? Date.parse(time) : null);
const modelOf = (call) => `${call.provider}/${call.model}`;

function request(invocationId, number) {
  const { problem, button } = actions();
  async function show() {
    const { body, is_exact: isExact } = await get(`/invocations/${invocationId}/model-calls/${number}/request`);
    fill(
      node,
      h(
        "div.row",
        h("span.hint", isExact ? "The request, as it was sent." : INEXACT),
        copyButton(() => prettyJson(body)),
      ),
      codeBlock(body),
    );
  }
  const node = h("div.stack", h("div", button("Show the request", show)), problem);
  return node;
}

function kindOf(call, previous) {
  if (call.purpose === "compaction") return "Summary";
  if (previous && modelOf(previous) !== modelOf(call)) return "Fallback";
  return previous?.iteration === call.iteration ? "Retry" : "Model call";
}

function callSteps(invocationId, calls) {
  return calls.map((call, index) => {
    const { number, error, usage, first_token_ms: firstToken } = call;
    const previous = calls.slice(0, index).findLast(({ purpose }) => purpose === "turn");
    const facts = {
      Outcome: inWords(call.outcome),
      Error: error && providersWords(error),
      "Request ID": error?.request_id,
      "First token": firstToken !== null && duration(firstToken),
      Tokens: usage && tokens(usage),
      Cost: usage && cost(usage),
    };
    return {
      key: `call ${call.started_at}`,
      kind: kindOf(call, previous),
      title: modelOf(call),
      note: error && providersWords(error),
      status: OUTCOMES[call.outcome],
      start: at(call.started_at),
      end: at(call.started_at) + (call.duration_ms ?? 0),
      details: () => [factList(facts), request(invocationId, number)],
    };
  });
}

/** For a key that may not read the calls. Each reply is taken to have begun when the turn last had work for the model. */
function replySteps(messages, running) {
  const replies = messages.flatMap((message, index) =>
    message.role === "assistant" ? [[message, messages[index - 1]]] : [],
  );
  return replies.map(([reply, before]) => {
    const end = at(reply.created_at);
    const start = Math.max(at(before?.created_at), running.findLast((span) => span.start <= end)?.start ?? 0) || end;
    const details = () => h("p.hint", "Each try, its request and the provider's words need an App-wide Runtime key.");
    return {
      key: reply.id,
      kind: "Reply",
      title: `Message ${reply.sequence}`,
      status: "completed",
      start,
      end,
      details,
    };
  });
}

function approvalStep(call, asked, decision, ended) {
  const verdict = decision && (decision.approved ? "Approved" : "Denied");
  const facts = { Decision: verdict, By: decision?.decided_by, Reason: decision?.reason, Key: decision?.key_id };
  return {
    key: `approval ${call.id}`,
    kind: "Approval",
    title: call.name,
    note: [verdict, decision?.decided_by].filter(Boolean).join(" by "),
    status: decision?.approved === false ? "failed" : "waiting",
    start: asked,
    end: at(decision?.decided_at) ?? ended,
    details: () => [factList(facts), codeBlock(call.input)],
  };
}

function toolStep(call, start, result, child) {
  const facts = child && {
    Turn: idLink("invocations", child.id),
    Status: inWords(turnStatus(child)),
    Tokens: tokens(child.usage),
    Cost: cost(child.usage),
  };
  return {
    key: call.id,
    kind: child ? "Child" : "Tool",
    title: call.name,
    note: result?.is_error && String(result.content?.message ?? "It returned an error."),
    status: result?.is_error ? "failed" : child ? "running" : "waiting",
    start,
    end: result?.at ?? null,
    details: () => [factList(facts), codeBlock(call.input), result && codeBlock(result.content)],
  };
}

function toolSteps({ approvals = [], pending_approvals: undecided = [] }, messages, children) {
  const blocks = messages.flatMap((message) =>
    message.content.map((block) => ({ ...block, at: at(message.created_at) })),
  );
  const results = new Map(
    blocks.filter(({ type }) => type === "tool_result").map((block) => [block.tool_use_id, block]),
  );
  return blocks
    .filter(({ type }) => type === "tool_use")
    .flatMap((call) => {
      const decision = approvals.find((one) => one.tool_call_id === call.id);
      const child = children.find(({ parent }) => parent.tool_call_id === call.id);
      const result = results.get(call.id);
      if (!decision && !undecided.some(({ id }) => id === call.id)) return [toolStep(call, call.at, result, child)];
      const asking = approvalStep(call, call.at, decision, result?.at ?? null);
      return decision?.approved ? [asking, toolStep(call, asking.end, result, child)] : [asking];
    });
}

/** `calls` is null for a key that may not read them. */
export function stepsOf({ invocation, messages, calls, children, running }) {
  const ofModel = calls ? callSteps(invocation.id, calls) : replySteps(messages, running);
  return [...ofModel, ...toolSteps(invocation, messages, children)].sort((a, b) => a.start - b.start);
}
