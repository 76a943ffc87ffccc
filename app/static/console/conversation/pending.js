// What is still open in a Session: calls that wait for a person, unread nudges, and queued turns.

import { get, post } from "../lib/api.js";
import { h, keyedChildren } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { actions } from "../ui/actions.js";
import { idLink } from "../ui/parts.js";
import { approval, toolAnswer } from "./calls.js";
import { textOf } from "./message.js";

const DESCENDANTS_SHOWN = 10;

function waitingText(kind, content, withdraw) {
  const { problem, button } = actions();
  const row = h(
    "div.row",
    h("span.muted", kind),
    h("span.plain", textOf(content)),
    button("Withdraw", withdraw, ".quiet"),
  );
  return h("div.card.nudge", row, problem);
}

function callsOf({ id, pending_approvals: undecided = [], pending_tool_calls: open = [] }, options) {
  return [
    ...undecided.map((call) => ({ key: `approve ${call.id}`, build: () => approval(id, call, options) })),
    ...open.map((call) => ({ key: call.id, build: () => toolAnswer(id, call, options) })),
  ];
}

/** Reads the live turn's waiting descendants whenever it lists them differently. Returns a function that gives them. */
function descendantsOf(feed) {
  let found = [];
  const listed = () => feed.liveTurn?.invocation.waiting_descendants ?? [];
  feed.watch(
    () => JSON.stringify(listed()),
    async () => {
      const asked = JSON.stringify(listed());
      const reads = listed()
        .slice(0, DESCENDANTS_SHOWN)
        .map((one) => get(`/invocations/${one.invocation_id}`, {}, feed.signal));
      const read = (await Promise.allSettled(reads)).flatMap(({ value }) => value ?? []);
      if (asked === JSON.stringify(listed())) found = read;
      feed.changed();
    },
  );
  return () => ({ found, others: listed().length - DESCENDANTS_SHOWN });
}

export function pendingWork(feed) {
  const node = h("div.pending");
  const setChildren = keyedChildren(node);
  const descendants = descendantsOf(feed);

  async function after(id) {
    document.getElementById("message")?.focus(); // the control that had the focus is about to go
    await feed.refresh(id);
  }
  const withdrawable = (kind, key, content, turnId, path) => ({
    key,
    build: () => waitingText(kind, content, () => post(`/invocations/${turnId}/${path}`).then(() => after(turnId))),
  });

  function ofLiveTurn({ id, invocation, nudges }) {
    const { found, others } = descendants();
    const options = { after: () => after(id) };
    const unread = nudges.filter(({ status }) => status === "pending");
    const more = () =>
      h("a.hint", { href: href("invocations", { status: "waiting" }) }, `And ${plural(others, "more child turn")}`);
    return [
      ...unread.map((one) => withdrawable("Nudge queued", one.id, one.content, id, `pending-inputs/${one.id}/cancel`)),
      ...callsOf(invocation, options),
      ...found.flatMap((child) =>
        callsOf(child, { ...options, where: () => h("span.muted", "in ", idLink("invocations", child.id)) }),
      ),
      ...(others > 0 ? [{ key: `others ${others}`, build: more }] : []),
    ];
  }

  feed.onChange(() => {
    const queued = feed.queuedTurns.map(({ id, invocation }) =>
      withdrawable("Turn queued", id, invocation.queued_input, id, "cancel"),
    );
    setChildren([...queued, ...(feed.liveTurn ? ofLiveTurn(feed.liveTurn) : [])]);
  });
  return node;
}
