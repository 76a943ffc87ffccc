// Requests, with a token that is renewed and retries while the server is away.

const PASSING = [502, 503, 504];
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

export class TurnkeepError extends Error {
  constructor(status, { code = "unexpected_response", message = `The server answered ${status}.`, details }) {
    super(message);
    Object.assign(this, { name: "TurnkeepError", status, code, reason: details?.reason });
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function unlessGone(error) {
  if (error.status !== 404) throw error;
}

export class Api {
  #options;
  #token;

  constructor(options) {
    this.#options = { patienceMs: 60_000, fetch: (...given) => fetch(...given), ...options };
  }

  async messages(id, cursor) {
    return (await this.request(["ai-sdk", id, "messages"], { query: { cursor } })).json();
  }

  async stop(id) {
    await this.request(["chats", id, "stop"], { method: "POST" }).catch(unlessGone);
  }

  async request(path, { query = {}, ...init } = {}) {
    const { url, patienceMs } = this.#options;
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
    const target = `${url.replace(/\/+$/, "")}/v1/ui/${path.map(encodeURIComponent).join("/")}?${search}`;
    const giveUpAt = Date.now() + patienceMs;
    let hasRenewed = false;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      const token = (this.#token ??= this.#newToken());
      const outcome = await this.#send(target, await token, init);
      if (!(outcome instanceof Error)) return outcome;
      if (outcome.status === 401 && this.#token === token) this.#token = undefined;
      if (outcome.status === 401 && !hasRenewed) {
        hasRenewed = true;
        continue;
      }
      const isPassing = !outcome.status || PASSING.includes(outcome.status) || (outcome.status === 429 && !init.body);
      if (!isPassing || init.signal?.aborted || Date.now() > giveUpAt) throw outcome;
      await sleep(pause * (0.5 + Math.random()));
    }
  }

  async #newToken() {
    try {
      return await Promise.resolve().then(this.#options.getToken);
    } catch (error) {
      this.#token = undefined;
      throw error;
    }
  }

  /** Returns its error. */
  async #send(target, token, { body, ...init }) {
    const headers = { Authorization: `Bearer ${token.trim()}`, ...(body && { "Content-Type": "application/json" }) };
    const { fetch } = this.#options;
    try {
      const response = await fetch(target, { ...init, headers, body: JSON.stringify(body) });
      return response.ok ? response : new TurnkeepError(response.status, await response.json().catch(() => ({})));
    } catch (error) {
      return error;
    }
  }
}

/** The events of a stream, until it ends or breaks. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (;;) {
      const { value } = await reader.read().catch(() => ({}));
      if (value === undefined) return;
      const lines = (rest + value).split("\n");
      rest = lines.pop();
      for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice("data: ".length));
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

export function streamOf(generator) {
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await generator.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void generator.return(),
  });
}
