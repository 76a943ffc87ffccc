// The list of Invocations, and one turn in full.

import { conversation } from "../conversation/conversation.js";
import { Feed, turnStamp } from "../conversation/feed.js";
import { spans } from "../conversation/timeline.js";
import { agentKey, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { clock, cost, count, duration, NONE, shortId, tokens } from "../lib/format.js";
import { href } from "../lib/route.js";
import { listPage, OWNER_FILTERS } from "../ui/list-page.js";
import { badge, codeBlock, facts, idLink, splitPage, time } from "../ui/parts.js";

const STATUSES = ["queued", "running", "waiting", "completed", "incomplete", "failed", "cancelled"];

const took = (turn) => (turn.ended_at ? duration(Date.parse(turn.ended_at) - Date.parse(turn.created_at)) : NONE);

const LIST = {
  filters: [
    { name: "session_id", label: "Session ID" },
    ...OWNER_FILTERS,
    { name: "status", label: "Status", choices: STATUSES },
  ],
  columns: [
    { title: "Invocation", cell: (turn) => idLink("invocations", turn.id) },
    { title: "Status", cell: (turn) => badge(turn.status) },
    { title: "Agent", cell: (turn) => turn.agent_key },
    { title: "Model", cell: (turn) => turn.provenance?.served_model ?? NONE, isMinor: true },
    { title: "Tokens", cell: (turn) => tokens(turn.usage), isMinor: true, isNumber: true },
    { title: "Cost", cell: (turn) => cost(turn.usage), isMinor: true, isNumber: true },
    { title: "Took", cell: took, isMinor: true, isNumber: true },
    { title: "Started", cell: (turn) => time(turn.created_at), isMinor: true, isNumber: true },
  ],
  whenEmpty: "An Invocation is one turn of an agent. Each turn that this App runs will be listed here.",
};

export const invocationsPage = (route) => listPage(route, LIST);

function history(changes) {
  const lengths = spans(changes).map(({ milliseconds }) => duration(milliseconds));
  const step = ({ status, occurred_at: when }, index) =>
    h("li", badge(status), h("span", index < changes.length - 1 && lengths[index]), time(when, clock));
  return changes.length > 0 && h("section", h("h2", "Timeline"), h("ol.history", changes.map(step)));
}

const details = ({ usage, spec, ...turn }, changes, agent) => [
  facts("Invocation", {
    ID: h("span.mono", turn.id),
    Agent: agent,
    Model: `${spec.model.provider}/${spec.model.id}`,
    Attempts: turn.attempt,
    Started: time(turn.created_at),
    Took: turn.ended_at && took(turn),
    Deadline: !turn.ended_at && turn.deadline_at && time(turn.deadline_at),
  }),
  history(changes),
  usage &&
    facts("Usage", {
      "Model calls": usage.iterations,
      Input: count(usage.input_tokens),
      "Cache read": usage.cache_read_input_tokens && count(usage.cache_read_input_tokens),
      "Cache write": usage.cache_creation_input_tokens && count(usage.cache_creation_input_tokens),
      Output: count(usage.output_tokens),
      Reasoning: usage.reasoning_tokens && count(usage.reasoning_tokens),
      Cost: cost(usage),
    }),
  facts("Metadata", turn.metadata),
  h("section", h("h2", "Spec"), codeBlock(spec)),
];

export async function invocationPage({ id, signal }) {
  const invocation = await get(`/invocations/${id}`, {}, signal);
  const agent = await agentKey(invocation.agent_id);
  const feed = new Feed(invocation.session_id, signal, id);
  const panel = h("div", details(invocation, [], agent));
  feed.watch(
    () => turnStamp(feed.lastTurn),
    () => fill(panel, details(feed.lastTurn.invocation, feed.lastTurn.changes, agent)),
  );
  return splitPage({
    title: shortId(id),
    actions: h("a.button", { href: href(`sessions/${invocation.session_id}`) }, "View Session"),
    body: conversation(feed),
    panelName: "Details",
    panel,
  });
}
