// The list of Sessions, and one Session's transcript.

import { conversation } from "../conversation/conversation.js";
import { Feed } from "../conversation/feed.js";
import { agentKey, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cost, count, NONE, shortId, tokens } from "../lib/format.js";
import { href } from "../lib/route.js";
import { listPage, OWNER_FILTERS } from "../ui/list-page.js";
import { badge, facts, idLink, splitPage, time } from "../ui/parts.js";

const LIST = {
  filters: [{ name: "session_key", label: "Session key" }, ...OWNER_FILTERS],
  columns: [
    { title: "Session", cell: (session) => idLink("sessions", session.id) },
    { title: "Status", cell: (session) => badge(session.active_invocation_status ?? "idle") },
    { title: "Agent", cell: (session) => session.agent_key ?? NONE },
    { title: "Key", cell: (session) => session.session_key ?? NONE, isMinor: true },
    { title: "Tenant", cell: (session) => session.tenant_key ?? NONE, isMinor: true },
    { title: "Cost", cell: (session) => cost(session.usage), isMinor: true, isNumber: true },
    { title: "Last active", cell: (session) => time(session.updated_at), isMinor: true, isNumber: true },
  ],
  whenEmpty: "A Session holds one conversation. The first turn that this App runs will make one.",
};

export const sessionsPage = (route) => listPage(route, LIST);

async function loadSession(id, signal) {
  const session = await get(`/sessions/${id}`, {}, signal);
  return { ...session, agent_key: await agentKey(session.agent_id) };
}

const details = (session, feed) => [
  facts("Session", {
    ID: h("span.mono", session.id),
    Key: session.session_key,
    Agent: session.agent_key,
    Tenant: session.tenant_key,
    User: session.user_key,
    Created: time(session.created_at),
    Expires: session.expires_at && time(session.expires_at),
  }),
  facts("Totals", {
    Turns: feed.isLoaded && count(feed.turns.size),
    Messages: feed.isLoaded && count(feed.messages.length),
    Tokens: tokens(session.usage),
    Cost: cost(session.usage),
  }),
  facts("Metadata", session.metadata),
];

export async function sessionPage({ id, signal }) {
  let session = await loadSession(id, signal);
  const feed = new Feed(id, signal);
  const panel = h("div", details(session, feed));
  const progress = () => `${feed.messages.length} ${feed.liveTurn?.id}`;
  feed.watch(progress, async () => {
    // Usage moves only when a turn ends. The feed reports a lost connection, so this need not.
    if (!feed.liveTurn) session = await loadSession(id, signal).catch(() => session);
    fill(panel, details(session, feed));
  });
  return splitPage({
    title: session.session_key ?? shortId(id),
    actions: h("a.button", { href: href("invocations", { session_id: id }) }, "View turns"),
    body: conversation(feed),
    panelName: "Details",
    panel,
  });
}
