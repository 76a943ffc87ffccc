// Why a turn ended as it did, in plain words.

const STOPS = {
  interrupted: "Interrupted on request. What it had done stays in the conversation.",
  max_iterations: "It used all its model calls before it had an answer. Raise max_iterations to let it finish.",
  deadline: "It ran out of time before it had an answer.",
  max_output_tokens: "It reached its limit of output tokens, so the reply is cut short.",
  max_estimated_cost: "It reached its cost limit before it had an answer.",
};

const PROVIDER_FAILURES = {
  configuration: "The provider is not set up correctly. Check its key and address.",
  throttled: "The provider is limiting requests. Wait a little, then try again.",
  upstream_rejected:
    "The provider refused the request. Check the provider key, the model and the spec before trying again.",
  upstream_unavailable: "The provider is down or overloaded. Try again later.",
  timeout_or_transport: "The provider could not be reached, or stopped answering. Try again.",
  invalid_response: "The provider sent a reply that could not be read. Try again.",
};

// These follow the server's own message, which says what happened but not what to do.
const ADVICE = {
  deadline_exceeded: "Allow more time in the spec's limits.",
  budget_exceeded: "Check the token and cost limits in the spec.",
  credential_unavailable: "Set a key for the provider, then try again.",
  context_window_exceeded: "Send less, turn on compaction, or start a new Session.",
  input_media_rejected: "Try another file or another model.",
  mcp_discovery_failed: "Check the MCP server's address and headers.",
  structured_output_unsatisfied: "Simplify the schema, or allow more iterations.",
};

function failure({ code, message, details }) {
  return PROVIDER_FAILURES[details?.provider_failure_class] ?? `${message} ${ADVICE[code] ?? ""}`;
}

/** Nothing for a turn that is live, or that simply finished. */
export function ending({ status, stop_reason: reason, error }) {
  if (error) return failure(error);
  if (status === "cancelled") return "Cancelled on request. Later turns will not see what it had done.";
  if (STOPS[reason]) return STOPS[reason];
  if (status === "incomplete") return `It stopped at a limit: ${reason}.`;
}
