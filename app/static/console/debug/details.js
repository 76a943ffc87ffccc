// The panel beside a turn: what it was, what it used, and what it was allowed.

import { h } from "../lib/dom.js";
import { cost, count, dollars, duration, inWords, NONE, TOKEN_KINDS } from "../lib/format.js";
import { href } from "../lib/route.js";
import { codeBlock, facts, idLink, time } from "../ui/parts.js";

export const took = (turn) =>
  turn.ended_at ? duration(Date.parse(turn.ended_at) - Date.parse(turn.created_at)) : NONE;

const seconds = (number) => duration(number * 1000);

// Each limit's label and format, and the stop reason or the deadline's scope that says it was reached.
const LIMITS = {
  max_iterations: ["Model calls", count, "max_iterations"],
  max_output_tokens: ["Output", count, "max_output_tokens"],
  max_estimated_cost_usd: ["Cost", dollars, "max_estimated_cost"],
  total_timeout_seconds: ["Total time", seconds, "total"],
  active_timeout_seconds: ["Running", seconds, "active_execution"],
  waiting_timeout_seconds: ["Waiting", seconds, "waiting"],
};

function limits({ limits: applied, stop_reason: reason, error }) {
  const shown = Object.entries(LIMITS).map(([name, [label, format, ending]]) => {
    const wasReached = applied[name] && [reason, error?.details?.scope].includes(ending);
    return [label, [applied[name] ? format(applied[name]) : "No limit", wasReached && h("b.reached", " reached")]];
  });
  return facts("Limits", Object.fromEntries(shown));
}

export function usageFacts(usage) {
  if (!usage) return {};
  const isShown = (name) => usage[name] || !name.startsWith("cache");
  const kinds = Object.entries(TOKEN_KINDS).filter(([name]) => isShown(name));
  return {
    ...Object.fromEntries(kinds.map(([name, label]) => [label, count(usage[name])])),
    Reasoning: usage.reasoning_tokens && `${count(usage.reasoning_tokens)} of the output`,
    Cost: cost(usage),
  };
}

export const turnDetails = ({ usage, spec, provenance, parent, schedule, ...turn }, agent) => [
  facts("Invocation", {
    ID: h("span.mono", turn.id),
    Agent: agent,
    Model: `${spec.model.provider}/${spec.model.id}`,
    "Answered by": provenance && `${provenance.provider}/${provenance.served_model}`,
    "Paid with": provenance && inWords(provenance.credential_source),
    Parent: parent && idLink("invocations", parent.invocation_id),
    Children:
      spec.tools?.some(({ mode }) => mode === "agent") &&
      h("a", { href: href("invocations", { parent_id: turn.id }) }, "List them"),
    Schedule: schedule && [schedule.key, ", due ", time(schedule.fired_at)],
    Attempts: turn.attempt,
    Started: time(turn.created_at),
    Took: turn.ended_at && took(turn),
    Deadline: !turn.ended_at && turn.deadline_at && time(turn.deadline_at),
  }),
  facts("Usage", { "Model calls": usage?.iterations, ...usageFacts(usage) }),
  limits(turn),
  facts("Metadata", turn.metadata),
  h("section", h("h2", "Spec"), codeBlock(spec)),
];
