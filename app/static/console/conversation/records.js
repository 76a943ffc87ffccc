// What is known of a Session. Its listeners are called together, at most once a frame.

import { get } from "../lib/api.js";

export const isLive = (status) => ["queued", "running", "waiting"].includes(status);

/** Differs whenever what is known of a turn does. */
export const turnStamp = ({ id, version, changes, sequences }) =>
  `${id} ${version} ${changes.length} ${sequences.size}`;

export class Records {
  messages = new Map(); // by sequence; some may not be loaded
  first = 1;
  last = 0;
  turns = new Map(); // by ID: {id, invocation, nudges, changes, sequences, version}
  toolNames = new Map(); // by call ID
  preview = null; // of the message being written: {invocationId, parts}, each part {isThinking, text}
  invocationId = null; // the only turn to keep, if there is one
  #listeners = [];
  #isDue = false;

  constructor(signal) {
    this.signal = signal;
  }

  /** Those whose Invocation has been read, oldest first. */
  get knownTurns() {
    return [...this.turns.values()].filter((turn) => turn.invocation).sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  get lastTurn() {
    return this.turns.get(this.invocationId ?? this.messages.get(this.last)?.invocation_id);
  }

  get liveTurn() {
    return this.knownTurns.findLast(({ invocation }) => isLive(invocation.status) && !invocation.queued_input);
  }

  get queuedTurns() {
    return this.knownTurns.filter(({ invocation }) => isLive(invocation.status) && invocation.queued_input);
  }

  /** Whether the transcript has caught up with the ending of the last turn. */
  get isWhole() {
    const { invocation, changes } = this.lastTurn;
    return Boolean(invocation.queued_input) || changes.at(-1)?.status === invocation.status;
  }

  holds(from, through) {
    for (let sequence = from; sequence <= through; sequence++) if (!this.messages.has(sequence)) return false;
    return true;
  }

  /** Whether a message is known to be its turn's first. */
  beginsTurn({ sequence, invocation_id: id }) {
    return sequence === this.first || (this.messages.get(sequence - 1)?.invocation_id ?? id) !== id;
  }

  /** Those that are loaded, in order. */
  messagesOf({ sequences }) {
    return [...sequences].sort((a, b) => a - b).map((sequence) => this.messages.get(sequence));
  }

  onChange(listener) {
    this.#listeners.push(listener);
    this.changed();
  }

  /** Calls the listener whenever `read` gives another value. */
  watch(read, listener) {
    let last;
    this.onChange(() => {
      if (read() === last) return;
      last = read();
      listener();
    });
  }

  changed() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      for (const listener of this.#listeners) listener();
    });
  }

  /** Reads what the transcript does not tell of a turn: attempts, its ending, open calls and nudges. */
  async refresh(id) {
    const turn = this.#turn(id);
    const read = ++turn.readsStarted;
    const invocation = await get(`/invocations/${id}`, {}, this.signal);
    const { items: nudges } = await get(`/invocations/${id}/pending-inputs`, { limit: 100 }, this.signal);
    if (read < turn.lastRead) return; // a later read has landed
    turn.lastRead = read;
    if (JSON.stringify([invocation, nudges]) === JSON.stringify([turn.invocation, turn.nudges])) return;
    Object.assign(turn, { invocation, nudges, version: read });
    this.changed();
  }

  /** A page or a frame of the transcript. To take one again changes nothing. */
  async take(page) {
    const isOwn = (item) => !this.invocationId || item.invocation_id === this.invocationId;
    const messages = page.messages.filter((message) => isOwn(message) && !this.messages.has(message.sequence));
    // An edit can replace thousands of turns that were never loaded.
    const changes = page.invocation_changes.filter(
      (one) => isOwn(one) && (!one.replaced_by || this.turns.has(one.invocation_id)),
    );
    const hasNews = (item) => item.replaced_by || !this.turns.get(item.invocation_id)?.invocation?.ended_at;
    const touched = new Set([...messages, ...changes].filter(hasNews).map((item) => item.invocation_id));
    await Promise.all([...touched].map((id) => this.refresh(id)));
    messages.forEach((message) => this.#addMessage(message));
    changes.forEach((change) => this.#addChange(change));
    this.changed();
  }

  addToPreview({ type, invocation_id: invocationId, content_index: index, text, thinking }) {
    if (this.preview?.invocationId !== invocationId) this.preview = { invocationId, parts: new Map() };
    const soFar = this.preview.parts.get(index)?.text ?? "";
    this.preview.parts.set(index, { isThinking: type === "thinking.delta", text: soFar + (text ?? thinking) });
    this.changed();
  }

  withdrawPreview() {
    this.preview = null;
    this.changed();
  }

  /** Once the Session is gone. */
  forget() {
    Object.assign(this, { messages: new Map(), turns: new Map(), preview: null, first: 1, last: 0 });
    this.changed();
  }

  #addMessage(message) {
    const { sequence, invocation_id: id, role, content } = message;
    if (this.invocationId && !this.messages.size) this.first = sequence;
    if (sequence > this.last && role === "assistant") this.preview = null;
    this.messages.set(sequence, message);
    this.last = Math.max(this.last, sequence);
    this.#turn(id).sequences.add(sequence);
    for (const block of content) if (block.type === "tool_use") this.toolNames.set(block.id, block.name);
  }

  #addChange(change) {
    const { changes } = this.#turn(change.invocation_id);
    if (changes.some(({ revision }) => revision === change.revision)) return;
    changes.push(change);
    changes.sort((a, b) => a.revision - b.revision);
    if (change.invocation_id === this.preview?.invocationId && !isLive(change.status)) this.preview = null;
  }

  /** Makes the turn's record the first time that it is asked for. */
  #turn(id) {
    if (!this.turns.has(id)) {
      const reads = { readsStarted: 0, lastRead: 0, version: 0 };
      this.turns.set(id, { id, invocation: null, nudges: [], changes: [], sequences: new Set(), ...reads });
    }
    return this.turns.get(id);
  }
}
