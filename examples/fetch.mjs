// A turn with nothing but fetch: `node examples/fetch.mjs "What time is it?"`. Node 20 or later.
// The key is a secret, so this belongs on a server and not in a page.

const { TURNKEEP_URL, TURNKEEP_API_KEY, TURNKEEP_MODEL = "anthropic/claude-sonnet-5" } = process.env;
const [provider, ...idParts] = TURNKEEP_MODEL.split("/");
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// Every request below is safe to repeat.
async function api(path, body) {
  for (let tries = 1; ; tries++) {
    const response = await fetch(`${TURNKEEP_URL}/v1${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${TURNKEEP_API_KEY}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
    }).catch(() => null);
    if (response?.ok) return response;
    const problem = response ? await response.text() : "turnkeep cannot be reached";
    const isTransient = !response || response.status === 429 || response.status >= 500;
    if (!isTransient || tries === 8) throw new Error(problem);
    const backoff = 0.25 * 2 ** (tries - 1);
    await pause(Number(response?.headers.get("Retry-After")) || backoff);
  }
}

// EventSource cannot send an Authorization header, so the stream is read by hand.
async function* events(response) {
  let unfinished = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const blocks = (unfinished + chunk).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      const lines = block.split("\n");
      const field = (name) => lines.find((line) => line.startsWith(`${name}: `))?.slice(`${name}: `.length);
      yield { id: field("id"), data: field("data") };
    }
  }
}

// A connection that ends is resumed from the last ID.
async function* frames(turnPath) {
  let cursor;
  while (true) {
    const query = cursor ? `?cursor=${encodeURIComponent(cursor)}` : "";
    const response = await api(`${turnPath}/stream${query}`);
    try {
      for await (const { id, data } of events(response)) {
        cursor = id ?? cursor;
        if (data) yield JSON.parse(data);
      }
    } catch (error) {
      if (!(error instanceof TypeError)) throw error; // fetch reports a dropped connection as a TypeError
    }
    yield { type: "stream.resync" }; // the next connection starts the preview over, or has none
    await pause(0.25);
  }
}

const clock = { name: "clock", description: "The time now.", mode: "host", input_schema: { type: "object" } };
const admitted = await api("/invocations", {
  agent_key: "fetch-example",
  idempotency_key: crypto.randomUUID(),
  input: process.argv[2] ?? "What time is it?",
  spec: { model: { provider, id: idParts.join("/") }, tools: [clock], limits: { max_iterations: 10 } },
});
const turnPath = `/invocations/${(await admitted.json()).invocation_id}`;

// Previews go to standard error, and only a finished answer to standard output.
const answered = new Set();
for await (const frame of frames(turnPath)) {
  if (frame.type === "output_text.delta") process.stderr.write(frame.text);
  if (frame.type === "stream.resync") process.stderr.write("\n[preview withdrawn]\n");
  if (frame.type === "invocation.update") {
    const calls = (frame.invocation.pending_tool_calls ?? []).filter((call) => !answered.has(call.id));
    const results = calls.map((call) => ({ tool_call_id: call.id, content: new Date().toISOString() }));
    if (calls.length) await api(`${turnPath}/tool-results`, { results });
    calls.forEach((call) => answered.add(call.id));
  }
  if (frame.type === "invocation.result") {
    const { invocation, messages } = frame.result;
    const answer = messages.find((message) => message.phase === "final_answer");
    if (!answer) throw new Error(`No answer: ${invocation.status} (${invocation.stop_reason ?? invocation.error?.code})`);
    process.stderr.write("\n");
    console.log(answer.content.map((block) => block.text ?? "").join(""));
    break;
  }
}
