// Sends messages in the order in which they were written. One whose fate is unknown is only ever sent again as it was.

import { repeatable } from "../lib/idempotency.js";
import { inputBlock } from "./attachments.js";

/** A message is {text, files, replaces, isQueued}. `admission(members)` gives the whole body of a turn's request. */
export class Outbox {
  #feed;
  #admission;
  #waiting = [];
  #unsure = null; // {message, request}

  constructor(feed, admission) {
    [this.#feed, this.#admission] = [feed, admission];
  }

  /** If one fails, the error's `unsent` has it and those behind it, to be given back to their writer. */
  async send(message) {
    const isSending = this.#waiting.length > 0;
    this.#waiting.push(...this.#apartFromUnsure(message));
    if (isSending) return;
    try {
      for (; this.#waiting.length; this.#waiting.shift()) await this.#deliver(this.#waiting[0]);
    } catch (error) {
      throw Object.assign(error, { unsent: this.#waiting.splice(0) });
    }
  }

  /** What was given back is sent as before, and whatever has been added to it as a message of its own. */
  #apartFromUnsure(message) {
    const earlier = this.#unsure?.message;
    if (!earlier || !message.text.startsWith(earlier.text)) return [message];
    const added = {
      text: message.text.slice(earlier.text.length).trim(),
      files: message.files.filter((file) => !earlier.files.includes(file)),
    };
    return added.text || added.files.length ? [earlier, { ...added, isQueued: message.isQueued }] : [earlier];
  }

  async #deliver(message) {
    const request = this.#unsure?.message === message ? this.#unsure.request : await this.#request(message);
    this.#unsure = null;
    try {
      await request();
    } catch (error) {
      const isLateNudge = error.code === "invocation_not_active" && !message.replaces && !message.isQueued;
      if (isLateNudge && this.#admission) return this.#deliver(Object.assign(message, { isQueued: true }));
      if (error.isUnsure) this.#unsure = { message, request };
      throw error;
    }
  }

  async #request({ text, files, replaces, isQueued }) {
    const feed = this.#feed;
    const show = (id) => feed.refresh(id).catch(() => {}); // the feed reports a lost connection itself
    const turn = feed.liveTurn;
    if (turn && !(files.length || replaces || isQueued)) {
      const nudge = repeatable(`/invocations/${turn.id}/nudge`, { content: text });
      return () => nudge().then(() => show(turn.id));
    }
    if (!this.#admission) throw new Error("The turn has ended, so it cannot be nudged.");
    const blocks = [...(await Promise.all(files.map(inputBlock))), ...(text.trim() ? [{ type: "text", text }] : [])];
    const placing = replaces ? { replaces } : { session_id: feed.sessionId ?? undefined, if_active: "queue" };
    const admit = repeatable("/invocations", this.#admission({ input: files.length ? blocks : text, ...placing }));
    return async () => {
      const admitted = await admit();
      if (feed.sessionId) feed.wake();
      else feed.open(admitted.session_id);
      await show(admitted.invocation_id);
    };
  }
}
