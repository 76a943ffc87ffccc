// The list of Invocations, and one turn in full.

import { conversation } from "../conversation/conversation.js";
import { Feed } from "../conversation/feed.js";
import { turnStamp } from "../conversation/records.js";
import { took, turnDetails } from "../debug/details.js";
import { waterfall } from "../debug/waterfall.js";
import { agentKey, get, may } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cost, NONE, shortId, tokens } from "../lib/format.js";
import { repeatable } from "../lib/idempotency.js";
import { go, href } from "../lib/route.js";
import { actions } from "../ui/actions.js";
import { listPage, OWNER_FILTERS } from "../ui/list-page.js";
import { badge, idLink, splitPage, time, turnStatus } from "../ui/parts.js";

const STATUSES = ["queued", "running", "waiting", "completed", "incomplete", "failed", "cancelled"];

const LIST = {
  filters: [
    { name: "session_id", label: "Session ID" },
    { name: "parent_id", label: "Parent ID" },
    ...OWNER_FILTERS,
    { name: "status", label: "Status", choices: STATUSES },
  ],
  columns: [
    { title: "Invocation", cell: (turn) => idLink("invocations", turn.id) },
    { title: "Status", cell: (turn) => badge(turnStatus(turn)) },
    { title: "Agent", cell: (turn) => turn.agent_key },
    { title: "Model", cell: (turn) => turn.provenance?.served_model ?? NONE },
    { title: "Tokens", cell: (turn) => tokens(turn.usage) },
    { title: "Cost", cell: (turn) => cost(turn.usage), isNumber: true },
    { title: "Took", cell: took, isNumber: true },
    { title: "Started", cell: (turn) => time(turn.created_at), isNumber: true },
  ],
  whenEmpty: [
    "No Invocations yet",
    "An Invocation is one turn of an agent. Each turn that this App runs will be listed here.",
  ],
};

export const invocationsPage = (route) => listPage(route, LIST);

/** On a fork that ends with this turn, so that nothing tried there touches the Session. */
function playgroundButton(feed) {
  const { problem, button } = actions();
  let fork;
  async function open() {
    fork ??= repeatable(`${feed.path}/fork`, { through_sequence: feed.last });
    go(href(`playground/${(await fork()).id}`));
  }
  const node = button("Open in the playground", open);
  feed.onChange(() => (node.hidden = !feed.messages.size));
  return [problem, node];
}

export async function invocationPage({ id, signal }) {
  const invocation = await get(`/invocations/${id}`, {}, signal);
  const agent = await agentKey(invocation.agent_id);
  const feed = new Feed(signal).open(invocation.session_id, id);
  const panel = h("div", turnDetails(invocation, agent));
  feed.watch(
    () => feed.hasStopped || (feed.isLoaded && turnStamp(feed.lastTurn)),
    () => fill(panel, !feed.hasStopped && turnDetails(feed.lastTurn?.invocation ?? invocation, agent)),
  );
  return splitPage({
    title: shortId(id),
    actions: [
      may("create_session") && playgroundButton(feed),
      h("a.button", { href: href(`sessions/${invocation.session_id}`) }, "View Session"),
    ],
    body: conversation(feed, { lead: waterfall(feed), startsAtTop: Boolean(invocation.ended_at) }),
    panelName: "Details",
    panel,
  });
}
