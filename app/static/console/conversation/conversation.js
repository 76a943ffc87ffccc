// A live transcript and, for a key that may use them, the controls of its turn.

import { may } from "../lib/api.js";
import { h, setText } from "../lib/dom.js";
import { repeatable } from "../lib/idempotency.js";
import { inFormWords } from "../ui/actions.js";
import { turnStatus } from "../ui/parts.js";
import { composer } from "./composer.js";
import { pendingWork } from "./pending.js";
import { transcript } from "./transcript.js";

async function regenerate(feed, author, turn) {
  try {
    await repeatable("/invocations", author.admission({ replaces: turn.id }))();
  } catch (error) {
    // A turn is replaced once, so a repeat after a lost reply makes no second answer.
    if (error.details?.reason !== "already_replaced") throw new Error(inFormWords(error, author.nameOf));
  }
  feed.wake();
}

/** Only the playground has an `author`, which is {admission(members), nameOf(path)}. The rest is the transcript's. */
export function conversation(feed, { author, lead, startsAtTop } = {}) {
  const problem = h("p.notice", { role: "status" });
  const announcement = h("p.unseen", { role: "status" });
  const pending = may("submit_tool_results") && pendingWork(feed);
  const box = may("cancel_invocation") && composer(feed, author, () => reader.follow());
  const editor = author && { edit: box.edit, regenerate: (turn) => regenerate(feed, author, turn).then(reader.follow) };
  const reader = transcript(feed, { lead, editor, startsAtTop });
  feed.onChange(() => {
    const invocation = feed.lastTurn?.invocation;
    setText(problem, feed.problem ?? "");
    setText(announcement, invocation ? `Turn ${turnStatus(invocation)}` : "");
    reader.draw(); // last, once the controls have taken their room
  });
  return h("div.conversation", reader.node, h("div.dock", problem, pending, box?.node), announcement);
}
