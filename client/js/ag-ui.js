// An HttpAgent of AG-UI. A run that breaks is attached to again, and the server's snapshot puts the messages right.

import { eventsOf, sleep, streamOf } from "./api.js";

const PAUSE_MS = 50;
const ENDS = { TEXT_MESSAGE_START: "TEXT_MESSAGE_END", TOOL_CALL_START: "TOOL_CALL_END" };
Object.assign(ENDS, { REASONING_START: "REASONING_END", REASONING_MESSAGE_START: "REASONING_MESSAGE_END" });

/** The server has the rest. A message of the user's that has been answered is no news either. */
function whatIsNew(messages) {
  const lastAsked = messages.findLastIndex(({ role }) => role === "user");
  const isNew = lastAsked === messages.length - 1;
  const since = messages.findLastIndex(({ role }, index) => role === "user" && index < lastAsked + !isNew);
  return messages.slice(since + 1);
}

async function* run(api, input, signal) {
  let body = { ...input, messages: whatIsNew(input.messages) };
  let hasStarted = false;
  for (;;) {
    const owed = new Map(); // the ends of all that has begun
    const reasoning = [];
    for await (const event of eventsOf(await api.request(["ag-ui"], { method: "POST", body, signal }))) {
      const { type, messageId, toolCallId } = event;
      if (type === "RUN_ERROR" && event.code === "disconnected") break;
      if (type === "RUN_STARTED" && hasStarted) continue;
      hasStarted = true;
      if (type in ENDS) owed.set(ENDS[type] + (toolCallId ?? messageId), { type: ENDS[type], messageId, toolCallId });
      else owed.delete(type + (toolCallId ?? messageId));
      if (type === "REASONING_START") reasoning.push({ id: messageId, role: "reasoning", content: "" });
      yield event;
      if (type === "RUN_FINISHED" || type === "RUN_ERROR") return;
    }
    yield* [...owed.values()].reverse();
    body = { ...body, messages: [...body.messages, ...reasoning], forwardedProps: {} };
    await sleep(PAUSE_MS);
  }
}

async function* onWire(events) {
  for await (const event of events) yield new TextEncoder().encode(`data: ${JSON.stringify(event)}\n\n`);
}

export function createAgent(api, HttpAgent, config) {
  const fetch = async (_, { body, signal }) =>
    new Response(streamOf(onWire(run(api, JSON.parse(body), signal))), {
      headers: { "Content-Type": "text/event-stream" },
    });
  const agent = new HttpAgent({ ...config, url: "turnkeep", fetch });
  agent.abortRun = () => api.stop(agent.threadId); // the run then ends as cancelled, with the text so far
  return agent;
}
