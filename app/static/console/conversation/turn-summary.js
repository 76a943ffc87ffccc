// What follows a turn's messages: its status, figures, timeline and ending.

import { h } from "../lib/dom.js";
import { cost, plural, tokens } from "../lib/format.js";
import { actions } from "../ui/actions.js";
import { badge, codeBlock, idLink, turnStatus } from "../ui/parts.js";
import { ending } from "./endings.js";
import { textOf } from "./message.js";
import { timeline } from "./timeline.js";

function unread(nudges) {
  const missed = nudges.filter(({ status }) => status === "expired");
  const quotes = missed.map(({ content }) => h("q", textOf(content)));
  return (
    missed.length > 0 && h("p.notice", `The turn ended without reading ${plural(missed.length, "nudge")}.`, quotes)
  );
}

export function turnSummary(turn, { hasTimeline, regenerate }) {
  const {
    attempt,
    usage,
    provenance,
    ended_at: endedAt,
    replaced_by: replacedBy,
    structured_output: output,
  } = turn.invocation;
  const figures = [
    provenance?.served_model,
    attempt > 0 && plural(attempt, "attempt"),
    usage && `Tokens: ${tokens(usage)}`,
    usage && cost(usage),
  ];
  const { problem, button } = actions();
  return h(
    "section.turn",
    { "aria-label": "Turn summary", "data-replaced": Boolean(replacedBy) },
    h(
      "header",
      badge(turnStatus(turn.invocation)),
      figures.map((figure) => figure && h("span", figure)),
      replacedBy && h("span", "Replaced by ", idLink("invocations", replacedBy)),
      h(
        "span.tools",
        endedAt && regenerate && button("Regenerate", () => regenerate(turn), ".quiet"),
        idLink("invocations", turn.id),
      ),
    ),
    hasTimeline && timeline(turn),
    ending(turn.invocation),
    unread(turn.nudges),
    output && [h("h2", "Structured output"), codeBlock(output)],
    regenerate && problem,
  );
}
