// What the tests of both protocols share. The environment names the installation and its scripted provider.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

export const { TURNKEEP_URL: url, TURNKEEP_API_KEY: key, PROVIDER_URL: provider, PIXELS: pixels } = process.env;
export const { Turnkeep } = await import(process.env.HELPER);

const tool = (name, more) => ({ name, description: name, mode: "host", input_schema: { type: "object" }, ...more });
const TOOLS = [tool("locate"), tool("lookup"), tool("secret"), tool("pay", { approval: "required" })];

export async function backend(method, path, body) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const response = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

/** A new user, with an Agent of their own. */
export function person(more) {
  const agent_key = randomUUID();
  const spec = { model: { provider: "anthropic", id: "claude-sonnet-5" }, tools: TOOLS, limits: { max_iterations: 9 } };
  const lists = { browser_tools: ["locate"], visible_tools: ["lookup"], approvable_tools: ["pay"] };
  return {
    getToken: async () =>
      (await backend("POST", "client-tokens", { agent_key, user_key: agent_key, spec, ...lists, ...more })).token,
    /** The backend's own tool worker. */
    async serve(name, content) {
      const { items } = await backend("POST", "tool-calls/claim", { names: [name], agent_key, wait_seconds: 20 });
      const results = [{ tool_call_id: items[0].id, content }];
      await backend("POST", `invocations/${items[0].invocation_id}/tool-results`, { results });
    },
  };
}

export function script(...steps) {
  const tag = randomUUID();
  return {
    text: `@@${JSON.stringify({ tag, steps: steps.map((step) => (step.gate ? { ...step, gate: tag } : step)) })}`,
    open: () => fetch(`${provider}/_open/${tag}`, { method: "POST" }),
    requests: async () => (await fetch(`${provider}/_log/${tag}`)).json(),
  };
}

export const calling = (...names) => ({ tools: names.map((name) => ({ name, input: { id: `of-${name}` } })) });

export async function until(condition) {
  for (const giveUpAt = Date.now() + 20_000; !(await condition()); ) {
    assert.ok(Date.now() < giveUpAt, `never held: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** A fetch whose open streams can be broken. */
export function fragile() {
  let cut = new AbortController();
  const bodies = [];
  return {
    bodies,
    fetch(target, init) {
      if (init.body) bodies.push(init.body);
      return fetch(target, { ...init, signal: cut.signal });
    },
    cut() {
      const last = cut;
      cut = new AbortController();
      last.abort(new TypeError("network error"));
    },
  };
}

export const plain = (value) => JSON.parse(JSON.stringify(value));
