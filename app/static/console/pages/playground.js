// Runs turns. Once there is a Session its ID is in the address, which is how a reload resumes.

import { conversation } from "../conversation/conversation.js";
import { Feed } from "../conversation/feed.js";
import { textOf } from "../conversation/message.js";
import { agentKey, get, identity } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { showCode } from "../playground/code-dialog.js";
import { loadDraft, saveDraft } from "../playground/drafts.js";
import { settings } from "../playground/settings.js";
import { fieldAt, specOf } from "../playground/spec.js";
import { actions } from "../ui/actions.js";
import { splitPage } from "../ui/parts.js";

const AGENT_KEY = "playground";

/** Of the last turn, whose later user messages are nudges. */
function lastInput(feed) {
  const first = feed.lastTurn && feed.messagesOf(feed.lastTurn)[0];
  return first?.role === "user" && feed.beginsTurn(first) && textOf(first.content);
}

export async function playgroundPage({ id, signal }) {
  const sessionId = id || identity.session_id;
  const [{ items: models }, session] = await Promise.all([
    get("/models", {}, signal),
    sessionId && get(`/sessions/${sessionId}`, {}, signal),
  ]);
  const agent = (await agentKey(session?.agent_id)) ?? AGENT_KEY;
  const draft = await loadDraft(sessionId, models, signal);
  const feed = new Feed(signal);
  if (session) feed.open(sessionId);
  const author = {
    admission: (members) => ({ agent_key: agent, ...members, spec: specOf(draft) }),
    nameOf: (path) => fieldAt(path, draft),
  };

  // The page stays as it is when its first turn makes a Session, so that nothing being typed is lost.
  const newSession = h("a.button", { href: href("playground") }, "New Session");
  feed.onChange(() => {
    newSession.hidden = !feed.sessionId || Boolean(identity.session_id);
  });
  feed.watch(
    () => feed.sessionId,
    () => {
      if (!session && feed.sessionId && !signal.aborted)
        history.pushState(null, "", href(`playground/${feed.sessionId}`));
    },
  );

  const { problem, button } = actions();
  const viewCode = () =>
    showCode(author.admission({ input: page.querySelector("#message").value || lastInput(feed) || "Hello" }));
  const body = conversation(feed, { author });
  body.querySelector(".dock").prepend(problem);
  const page = splitPage({
    title: "Playground",
    actions: [newSession, button("View code", viewCode)],
    body,
    panelName: "Settings",
    panel: settings(models, draft, () => saveDraft(feed.sessionId, draft)),
  });
  return page;
}
