// What follows a turn's messages: its status, figures, timeline and ending.

import { h } from "../lib/dom.js";
import { cost, plural, tokens } from "../lib/format.js";
import { badge, codeBlock, idLink } from "../ui/parts.js";
import { ending } from "./endings.js";
import { timeline } from "./timeline.js";

export function turnSummary({ id, invocation, changes, nudges }) {
  const { status, attempt, usage, provenance, error, structured_output: output } = invocation;
  const figures = [
    provenance?.served_model,
    attempt > 0 && plural(attempt, "attempt"),
    usage && `Tokens: ${tokens(usage)}`,
    usage?.estimated_cost && cost(usage),
  ];
  const why = ending(invocation);
  const missed = nudges.filter((nudge) => nudge.status === "expired").length;
  return h(
    "section.turn",
    { "aria-label": "Turn summary" },
    h(
      "header",
      badge(status),
      figures.map((figure) => figure && h("span", figure)),
      idLink("invocations", id),
    ),
    timeline(changes),
    why && h(`p.notice${error ? ".bad" : ""}`, why, error && h("code", error.code)),
    missed > 0 && h("p.notice", `The turn ended without reading ${plural(missed, "nudge")}.`),
    output && [h("h2", "Structured output"), codeBlock(output)],
  );
}
