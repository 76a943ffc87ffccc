// Why a turn ended as it did, in plain words.

import { get, mayReadModelCalls } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, inWords } from "../lib/format.js";

const STOPS = {
  interrupted: "Interrupted on request. What it had done stays in the conversation.",
  max_iterations: "It used all its model calls before it had an answer. Raise max_iterations to let it finish.",
  deadline: "It ran out of time before it had an answer.",
  max_output_tokens: "It reached its limit of output tokens, so the reply is cut short.",
  max_estimated_cost: "It reached its cost limit before it had an answer.",
};

// These follow the server's own message, which says what happened but not what to do.
const ADVICE = {
  throttled: "Wait a little, then try again.",
  upstream_rejected: "Check the model and the spec before trying again.",
  upstream_unavailable: "Try again later.",
  timeout_or_transport: "Try again.",
  invalid_response: "Try again.",
  deadline_exceeded: "Allow more time in the spec's limits.",
  budget_exceeded: "Check the token and cost limits in the spec.",
  credential_unavailable: "Set a key for the provider, then try again.",
  context_window_exceeded: "Send less, turn on compaction, or start a new Session.",
  input_media_rejected: "Try another file or another model.",
  mcp_discovery_failed: "Check the MCP server's address and headers.",
  structured_output_unsatisfied: "Simplify the schema, or allow more iterations.",
};

const detail = ([name, value]) => `${inWords(name)}: ${typeof value === "number" ? count(value) : value}`;

/** In the provider's own words, which only some keys may read. */
export const providersWords = ({ status, type, message }) => [status, type, message].filter(Boolean).join(" · ");

function failure({ id, error: { code, message, details = {} } }) {
  const advice = ADVICE[details.provider_failure_class ?? code] ?? "";
  const facts = h("code", [code, ...Object.entries(details).map(detail)].join(" · "));
  const node = h("p.notice.bad", `${message} ${advice}`, facts);
  if (mayReadModelCalls()) {
    const quote = ({ items }) => items.at(-1)?.error && node.append(h("q", providersWords(items.at(-1).error)));
    get(`/invocations/${id}/model-calls`).then(quote, () => {}); // the API's own account stands without them
  }
  return node;
}

function stop({ status, stop_reason: reason, replaced_by: replacedBy, queued_input: neverBegan }) {
  if (status === "cancelled" && replacedBy) return "Cancelled, since another turn replaced it.";
  if (status === "cancelled")
    return neverBegan ? "Cancelled before it began." : "Cancelled. Later turns will not see what it had done.";
  return STOPS[reason] ?? (status === "incomplete" && `It stopped at a limit: ${reason}.`);
}

/** Nothing for a turn that is live, or that simply finished. */
export function ending(invocation) {
  if (invocation.error) return failure(invocation);
  return stop(invocation) && h("p.notice", stop(invocation));
}
