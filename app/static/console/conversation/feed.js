// One Session as it stands now: loaded, then followed. Fires "change" whenever there is something new to draw.

import { get, getAll } from "../lib/api.js";
import { openStream } from "../lib/events.js";

const IDLE_MS = 1500; // an idle Session has no stream, so it is read this often
const RETRY_MS = 1000;
const FINAL_REFUSALS = [400, 401, 403, 404];

export const isLive = (status) => ["queued", "running", "waiting"].includes(status);

/** Differs whenever what is known of a turn does. */
export const turnStamp = ({ id, version, changes }) => `${id} ${version} ${changes.length}`;

export class Feed extends EventTarget {
  messages = [];
  turns = new Map(); // by ID, oldest first: {id, changes, invocation, nudges, version}
  toolNames = new Map(); // by call ID
  previews = new Map(); // of the message being written, by content index: {isThinking, text}
  isLoaded = false;
  problem = null; // why what is shown may be out of date
  hasStopped = false; // for good, as when the Session is erased
  #cursor;
  #alarm = new AbortController(); // aborted to cut a pause short

  /** With `invocationId`, holds only that turn. Runs until `signal` aborts. */
  constructor(sessionId, signal, invocationId = null) {
    super();
    Object.assign(this, { sessionId, signal, invocationId, path: `/sessions/${sessionId}/transcript` });
    document.addEventListener("visibilitychange", () => this.wake(), { signal });
    this.#run();
  }

  get lastTurn() {
    return this.turns.get(this.messages.at(-1)?.invocation_id);
  }

  get liveTurn() {
    return !this.hasStopped && isLive(this.lastTurn?.invocation?.status) ? this.lastTurn : undefined;
  }

  onChange(listener) {
    this.addEventListener("change", listener);
  }

  /** Calls the listener once loaded, and then whenever `read` gives another value. */
  watch(read, listener) {
    let last;
    this.onChange(() => {
      if (!this.isLoaded || read() === last) return;
      last = read();
      listener();
    });
  }

  /** Looks for news without the next pause. */
  wake() {
    this.#alarm.abort();
  }

  /** Reads what the transcript does not tell of a turn: attempts, its ending, open calls and nudges. */
  async refresh(id) {
    const turn = this.#turn(id);
    const version = ++turn.readsStarted;
    const [invocation, nudges] = await Promise.all([
      get(`/invocations/${id}`, {}, this.signal),
      get(`/invocations/${id}/pending-inputs`, { limit: 100 }, this.signal),
    ]);
    if (version < turn.version) return; // a later read has landed
    Object.assign(turn, { invocation, nudges: nudges.items, version });
    this.#changed();
  }

  async #run() {
    while (!this.signal.aborted) {
      try {
        if (this.isLoaded) await this.#drain((page) => this.#update(page));
        else await this.#load();
        this.problem = null;
        this.#changed();
        const isIdle = !isLive(this.lastTurn?.changes.at(-1).status);
        if (isIdle && this.invocationId) return;
        if (isIdle || document.hidden) {
          await this.#pause(IDLE_MS);
        } else {
          const reconnectAfter = await this.#follow();
          await this.#pause(reconnectAfter);
        }
      } catch (error) {
        if (this.signal.aborted) return;
        this.hasStopped = FINAL_REFUSALS.includes(error.status);
        this.problem = this.hasStopped
          ? `Updates have stopped. ${error.message}`
          : "The connection was lost. Reconnecting…";
        this.#changed();
        if (this.hasStopped) return;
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

  /** Reads everything after the cursor. */
  async #drain(onPage) {
    let page;
    do {
      const place = page ? { page_token: page.next_page_token } : { cursor: this.#cursor };
      page = await get(this.path, { ...place, limit: 200 }, this.signal);
      await onPage(page);
    } while (page.has_more);
  }

  async #load() {
    await this.#drain((page) => this.#add(page));
    if (!this.invocationId && this.turns.size > 1) {
      const invocations = await getAll("/invocations", { session_id: this.sessionId }, this.signal);
      for (const invocation of invocations) this.#turn(invocation.id).invocation = invocation;
    }
    if (this.lastTurn) await this.refresh(this.lastTurn.id);
    this.isLoaded = true;
  }

  /** Follows one connection to its end, and returns how long to wait before the next. */
  async #follow() {
    // A browser allows six connections to a host over all its tabs, so a hidden tab gives its own up.
    const connection = new AbortController();
    const signal = AbortSignal.any([this.signal, connection.signal]);
    document.addEventListener("visibilitychange", () => connection.abort(), { signal });
    try {
      const frames = await openStream(`${this.path}/stream`, { cursor: this.#cursor }, signal);
      this.previews.clear(); // a new connection previews the message from its start
      for await (const frame of frames) {
        if (frame.type === "stream.end") return 0;
        await this.#take(frame);
      }
      return RETRY_MS;
    } catch (error) {
      if (connection.signal.aborted) return 0;
      throw error;
    } finally {
      connection.abort();
    }
  }

  async #take(frame) {
    if (frame.type === "transcript.update") {
      await this.#update(frame);
    } else if (frame.type === "stream.resync") {
      this.previews.clear();
    } else if (frame.type.endsWith(".delta")) {
      const text = (this.previews.get(frame.content_index)?.text ?? "") + (frame.text ?? frame.thinking);
      this.previews.set(frame.content_index, { isThinking: frame.type === "thinking.delta", text });
    }
    this.#changed();
  }

  async #update(page) {
    const touched = this.#own([...page.messages, ...page.invocation_changes]).map((item) => item.invocation_id);
    // First, so that the cursor has not moved if this fails.
    await Promise.all([...new Set(touched)].map((id) => this.refresh(id)));
    this.#add(page);
  }

  #add({ messages, invocation_changes: changes, resume_cursor: cursor }) {
    for (const message of this.#own(messages)) {
      this.messages.push(message);
      this.#turn(message.invocation_id);
      for (const block of message.content) if (block.type === "tool_use") this.toolNames.set(block.id, block.name);
    }
    for (const change of this.#own(changes)) this.#turn(change.invocation_id).changes.push(change);
    const hasReply = messages.some(({ role }) => role === "assistant");
    const hasEnding = changes.some((change) => change.invocation_id === this.lastTurn?.id && !isLive(change.status));
    if (hasReply || hasEnding) this.previews.clear();
    this.#cursor = cursor;
    this.#changed();
  }

  #own(items) {
    return this.invocationId ? items.filter((item) => item.invocation_id === this.invocationId) : items;
  }

  /** Makes the turn's record the first time that it is asked for. */
  #turn(id) {
    if (!this.turns.has(id))
      this.turns.set(id, { id, changes: [], invocation: null, nudges: [], readsStarted: 0, version: 0 });
    return this.turns.get(id);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
