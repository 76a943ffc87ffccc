// Runs turns. Once there is a Session its ID is in the address, which is how a reload resumes.

import { composer } from "../conversation/composer.js";
import { conversation } from "../conversation/conversation.js";
import { Feed } from "../conversation/feed.js";
import { agentKey, get, identity } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { postOnce } from "../lib/idempotency.js";
import { go, href } from "../lib/route.js";
import { showCode } from "../playground/code-dialog.js";
import { settings } from "../playground/settings.js";
import { button, splitPage } from "../ui/parts.js";
import { actionRunner, emptyState } from "../ui/states.js";

const AGENT_KEY = "playground";

function blankConversation(startTurn) {
  const advice = "Choose a model, give it instructions and tools, and send a message. The reply streams in here.";
  return h(
    "div.conversation",
    emptyState("playground", "Run a turn", advice),
    h("div.dock", composer(null, startTurn)),
  );
}

const lastInput = (feed) =>
  feed?.messages.findLast(({ role }) => role === "user")?.content.find(({ type }) => type === "text")?.text;

export async function playgroundPage({ id, signal }) {
  const sessionId = id || identity.session_id;
  const [models, session] = await Promise.all([
    get("/models", {}, signal),
    sessionId && get(`/sessions/${sessionId}`, {}, signal),
  ]);
  const agent = (await agentKey(session?.agent_id)) ?? AGENT_KEY;
  const feed = session && new Feed(sessionId, signal);
  const { node: panel, spec } = settings(models.items);
  const request = (input) => ({ agent_key: agent, input, spec: spec() });

  async function startTurn(input) {
    const admitted = await postOnce("/invocations", { ...request(input), session_id: session?.id });
    if (feed) feed.wake();
    else if (!signal.aborted) go(href(`playground/${admitted.session_id}`));
  }

  const { problem, run } = actionRunner();
  function viewCode() {
    const input = page.querySelector("#message").value || lastInput(feed) || "Hello";
    showCode(request(input), page);
  }
  const body = feed ? conversation(feed, startTurn) : blankConversation(startTurn);
  body.querySelector(".dock").prepend(problem);
  const page = splitPage({
    title: "Playground",
    actions: [
      id && h("a.button", { href: href("playground") }, "New Session"),
      button("View code", () => run(viewCode)),
    ],
    body,
    panelName: "Settings",
    panel,
  });
  return page;
}
