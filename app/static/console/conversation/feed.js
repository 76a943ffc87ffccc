// One Session as it stands now: its end is loaded and then followed, and the rest is loaded as it is asked for.

import { get, getAll } from "../lib/api.js";
import { openStream } from "../lib/events.js";
import { poll, POLL_MS } from "../lib/polling.js";
import { Records } from "./records.js";

export const WINDOW = 100; // of messages in the page at once

const RETRY_MS = 1000;
const FINAL_REFUSALS = [400, 401, 403, 404];

export class Feed extends Records {
  sessionId = null;
  isLoaded = false;
  problem = null; // why what is shown may be out of date
  hasStopped = false; // for good, as when the Session is erased
  #cursor;
  #alarm = new AbortController(); // aborted to cut a pause short

  /** Runs until the signal aborts. With `invocationId` it holds only that turn, and all of it. */
  open(sessionId, invocationId = null) {
    Object.assign(this, { sessionId, invocationId, path: `/sessions/${sessionId}` });
    document.addEventListener("visibilitychange", () => this.wake(), { signal: this.signal });
    this.#run();
    poll(this.signal, async () => this.liveTurn && this.refresh(this.liveTurn.id)); // no stream tells of a nudge
    return this;
  }

  /** Looks for news without the next pause. */
  wake() {
    this.#alarm.abort();
  }

  /** These messages, and one more on each side to tell where turns begin and end. */
  async load(from, through) {
    const range = {
      after_sequence: Math.max(this.first - 1, from - 2),
      through_sequence: Math.min(this.last, through + 1),
    };
    if (!this.holds(range.after_sequence + 1, range.through_sequence)) await this.#read(range);
  }

  async #run() {
    while (!this.signal.aborted) {
      try {
        this.#cursor = await (this.isLoaded ? this.#read({ cursor: this.#cursor }) : this.#loadEnd());
        Object.assign(this, { isLoaded: true, problem: null });
        this.changed();
        const isIdle = !this.liveTurn && !this.queuedTurns.length;
        if (isIdle && this.invocationId && this.isWhole) return;
        await this.#pause(isIdle || document.hidden ? POLL_MS : await this.#follow());
      } catch (error) {
        if (this.signal.aborted) return;
        this.hasStopped = FINAL_REFUSALS.includes(error.status);
        this.problem = this.hasStopped
          ? `Updates have stopped. ${error.message}`
          : "The connection was lost. Reconnecting…";
        if (this.hasStopped) return this.forget();
        this.changed();
        await this.#pause(error.retryAfterSeconds * 1000 || RETRY_MS);
      }
    }
  }

  async #pause(milliseconds) {
    await new Promise((resolve) => {
      setTimeout(resolve, this.#alarm.signal.aborted ? 0 : milliseconds);
      this.#alarm.signal.onabort = resolve;
    });
    this.#alarm = new AbortController();
  }

  /** Reads a part of the transcript, and returns the cursor at its end. */
  async #read(place) {
    let page;
    do {
      const query = page ? { page_token: page.next_page_token } : place;
      page = await get(`${this.path}/transcript`, { ...query, limit: 200 }, this.signal);
      await this.take(page);
    } while (page.has_more);
    return page.resume_cursor;
  }

  async #loadEnd() {
    const {
      items: [newest],
    } = await get(`${this.path}/messages`, { order: "desc", limit: 1 }, this.signal);
    const end = newest?.sequence ?? 0;
    if (this.invocationId) {
      const { invocation, messages } = await get(`/invocations/${this.invocationId}/result`, {}, this.signal);
      await this.refresh(invocation.id);
      const through = invocation.ended_at && (messages.at(-1)?.sequence ?? end);
      return this.#read({
        after_sequence: messages.length ? messages[0].sequence - 1 : end,
        through_sequence: through,
      });
    }
    const queued = await getAll("/invocations", { session_id: this.sessionId, status: "queued" }, this.signal);
    await Promise.all(queued.map(({ id }) => this.refresh(id)));
    return this.#read({ after_sequence: Math.max(0, end - WINDOW - 1) });
  }

  /** Follows one connection to its end, and returns how long to wait before the next. */
  async #follow() {
    // A browser allows six connections to a host over all its tabs, so a hidden tab gives its own up.
    const connection = new AbortController();
    const signal = AbortSignal.any([this.signal, connection.signal]);
    document.addEventListener("visibilitychange", () => connection.abort(), { signal });
    try {
      const frames = await openStream(`${this.path}/transcript/stream`, { cursor: this.#cursor }, signal);
      this.withdrawPreview(); // a new connection previews the message from its start
      for await (const frame of frames) {
        if (frame.type === "stream.end") return 0;
        if (frame.type === "stream.resync") this.withdrawPreview();
        else if (frame.type.endsWith(".delta")) this.addToPreview(frame);
        else await this.take(frame);
        this.#cursor = frame.resume_cursor ?? this.#cursor;
      }
      return RETRY_MS;
    } catch (error) {
      if (connection.signal.aborted) return 0;
      throw error;
    } finally {
      connection.abort();
    }
  }
}
