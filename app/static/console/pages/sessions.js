// The list of Sessions, and one Session's transcript.

import { conversation } from "../conversation/conversation.js";
import { Feed } from "../conversation/feed.js";
import { usageFacts } from "../debug/details.js";
import { agentKey, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { cost, count, NONE, shortId } from "../lib/format.js";
import { href } from "../lib/route.js";
import { listPage, OWNER_FILTERS } from "../ui/list-page.js";
import { badge, facts, idLink, splitPage, time } from "../ui/parts.js";

const LIST = {
  filters: [{ name: "session_key", label: "Session key" }, ...OWNER_FILTERS],
  columns: [
    { title: "Session", cell: (session) => idLink("sessions", session.id) },
    { title: "Status", cell: (session) => badge(session.active_invocation_status ?? "idle") },
    { title: "Agent", cell: (session) => session.agent_key ?? NONE },
    { title: "Key", cell: (session) => session.session_key ?? session.chat_id ?? NONE },
    { title: "Tenant", cell: (session) => session.tenant_key ?? NONE },
    { title: "User", cell: (session) => session.user_key ?? NONE },
    { title: "Cost", cell: (session) => cost(session.usage), isNumber: true },
    { title: "Last active", cell: (session) => time(session.updated_at), isNumber: true },
  ],
  whenEmpty: ["No Sessions yet", "A Session holds one conversation. The first turn that this App runs will make one."],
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
    Chat: session.chat_id,
    Agent: session.agent_key,
    Tenant: session.tenant_key,
    User: session.user_key,
    "Fork of": session.forked_from && idLink("sessions", session.forked_from.session_id),
    Created: time(session.created_at),
    Expires: session.expires_at && time(session.expires_at),
  }),
  facts("Totals", { Messages: feed.isLoaded && count(feed.last), ...usageFacts(session.usage) }),
  facts("Metadata", session.metadata),
];

export async function sessionPage({ id, signal }) {
  const session = await loadSession(id, signal);
  const feed = new Feed(signal).open(id);
  const panel = h("div", details(session, feed));
  const progress = () => `${feed.isLoaded} ${feed.last} ${feed.liveTurn?.id} ${feed.problem}`;
  feed.watch(progress, async () => {
    if (feed.hasStopped) return fill(panel);
    const asOf = progress();
    const current = await loadSession(id, signal).catch(() => null); // the feed reports a lost connection
    if (current && asOf === progress()) fill(panel, details(current, feed));
  });
  return splitPage({
    title: session.session_key ?? shortId(id),
    actions: h("a.button", { href: href("invocations", { session_id: id }) }, "View turns"),
    body: conversation(feed),
    panelName: "Details",
    panel,
  });
}
