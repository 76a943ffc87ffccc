// A Chat of the AI SDK. The SDK can take text back only by resuming, which replays a message in place of itself.

import { eventsOf, sleep, streamOf } from "./api.js";

const STALE = "data-turnkeep-stale";
const PAUSE_MS = 50;

const isAnswer = (part) =>
  part.state === "approval-responded" || (part.providerExecuted === false && part.state?.startsWith("output-"));
const isQuestion = (part) =>
  part.state === "approval-requested" || (part.providerExecuted === false && part.state === "input-available");

/** Whether the page has answered all that it was asked, and the server has yet to hear. */
function hasAnswers({ messages }) {
  return messages.some(({ parts }) => parts.some(isAnswer) && !parts.some(isQuestion));
}

/** The server has the rest. */
function whatIsNew(messages, messageId) {
  return messages.filter(
    (message) => message === messages.at(-1) || message.id === messageId || message.parts.some(isAnswer),
  );
}

class Transport {
  resumeStreamIsReplay = true;
  /** How many answers the SDK is reading. */
  open = 0;
  sending = Promise.resolve();
  /** The replay that is to follow a stream that broke. */
  replay;
  /** Whether the page may hold less than the server, beyond what a replay puts right. */
  isInDoubt = false;

  constructor(api) {
    this.api = api;
  }

  async sendMessages({ chatId, messages, trigger, messageId, abortSignal: signal }) {
    const body = { id: chatId, messages: whatIsNew(messages, messageId), trigger, messageId };
    const sent = this.api.request(["ai-sdk"], { method: "POST", body, signal });
    this.sending = sent.catch(() => {});
    this.open++;
    this.isInDoubt ||= messages.some(({ parts }) => parts.some(isQuestion)); // a new message ends that turn
    const isBlank = (messages.find(({ id }) => id === messageId) ?? messages.at(-1)).role === "user";
    return streamOf(this.#relay(chatId, await sent, signal, isBlank));
  }

  async reconnectToStream({ chatId, abortSignal: signal, metadata }) {
    const response = this.replay ?? (await this.#resume(chatId, metadata?.answerId, signal));
    [this.replay, this.isInDoubt] = [undefined, true];
    if (response.status === 204) return null;
    this.open++;
    return streamOf(this.#relay(chatId, response, signal, true));
  }

  #resume(chatId, answerId, signal) {
    return this.api.request(["ai-sdk", chatId, "stream"], { query: { message_id: answerId }, signal });
  }

  /** While the page's answer is blank, a new connection can carry on where the last broke. */
  async *#relay(chatId, response, signal, isBlank) {
    let answerId;
    for (;;) {
      for await (const chunk of eventsOf(response)) {
        if (chunk.type === STALE) break;
        if (chunk.type === "start") answerId = chunk.messageId;
        else isBlank = false;
        yield chunk;
        if (chunk.type === "finish") return;
      }
      await sleep(PAUSE_MS);
      response = await this.#resume(chatId, answerId, signal);
      if (!isBlank || response.status === 204) return void (this.replay = response);
    }
  }
}

export async function openChat(api, Chat, { id, onFinish, sendAutomaticallyWhen = hasAnswers, ...init }) {
  const { messages, live = [] } = await api.messages(id);
  const transport = new Transport(api);
  let finished; // from onFinish, until the SDK next asks whether to send

  async function catchUp() {
    const before = chat.messages;
    const stored = await api.messages(id);
    if (transport.open || chat.messages !== before) return;
    const older = stored.next_cursor ? before.findIndex((message) => message.id === stored.messages[0].id) : 0;
    chat.messages = [...before.slice(0, Math.max(older, 0)), ...stored.messages];
    transport.isInDoubt = false;
  }

  const followNext = () => chat.resumeStream({ metadata: { answerId: live.shift() } });

  const chat = new Chat({
    ...init,
    id,
    messages,
    transport,
    onFinish(ending) {
      transport.open--;
      finished = ending.isAbort || ending.isError ? undefined : ending;
      if (ending.isAbort) transport.replay = undefined;
      if (!transport.replay) onFinish?.(ending);
    },
    // The SDK waits for this after each answer, so `sendMessage` resolves only once any replay has ended.
    async sendAutomaticallyWhen(state) {
      const ending = finished;
      finished = undefined;
      if (ending && transport.replay) await chat.resumeStream();
      else if (await sendAutomaticallyWhen(state)) return true;
      else if (ending && live.length && ending.finishReason !== "tool-calls") await followNext();
      if (ending && transport.isInDoubt && !hasAnswers(chat)) await catchUp().catch(() => {});
      return false;
    },
  });

  chat.dispose = chat.stop; // which leaves the turn to run
  chat.stop = async () => {
    await transport.sending;
    await api.stop(id);
    live.length = 0;
    while (transport.open || transport.replay) await sleep(PAUSE_MS);
    await catchUp();
  };
  if (live.length) followNext();
  return chat;
}
