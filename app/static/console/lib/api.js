// The public API, called with the viewer's key.

import { parseJson } from "./json.js";
import { queryString } from "./route.js";

const KEY = "turnkeep.key";

/** What the present key may do, as `/v1/identity` gave it. */
export let identity = null;

export const hasKey = () => Boolean(sessionStorage.getItem(KEY));
export const may = (operation) => identity.operations.includes(operation);

// Whatever cannot travel in a header becomes a character that the server then refuses.
export const keepKey = (key) => sessionStorage.setItem(KEY, key.trim().replace(/[^!-~]/g, "?"));

/** Drafts go too: they belong to whoever was signed in. */
export const forgetKey = () => sessionStorage.clear();

export async function loadIdentity(signal) {
  identity = (await get("/identity", {}, signal)).authentication;
}

export class ApiError extends Error {
  constructor(message, { status = 0, requestId = null, retryAfterSeconds = 0 } = {}) {
    super(message);
    Object.assign(this, { status, requestId, retryAfterSeconds });
  }
}

async function refusal(response) {
  const envelope = await response.json().catch(() => ({}));
  const message = envelope.message ?? `The server answered with status ${response.status}.`;
  return new ApiError(message, {
    status: response.status,
    requestId: envelope.request_id,
    retryAfterSeconds: Number(response.headers.get("Retry-After")) || 0,
  });
}

export async function send(method, path, { query = {}, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` };
  if (body) headers["Content-Type"] = "application/json";
  const options = { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`/v1${path}${queryString(query)}`, options).catch((error) => {
    throw signal?.aborted ? error : new ApiError("The server could not be reached.");
  });
  if (response.status === 401) dispatchEvent(new Event("keyrefused"));
  if (!response.ok) throw await refusal(response);
  return response;
}

const read = async (response) => parseJson(await response.text());

export const get = (path, query, signal) => send("GET", path, { query, signal }).then(read);
export const post = (path, body) => send("POST", path, { body }).then(read);

export async function getAll(path, query, signal) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { ...query, cursor, limit: 200 }, signal);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

const agentKeys = new Map();

export async function agentKey(agentId) {
  if (agentId && !agentKeys.has(agentId)) {
    const agent = await get(`/agents/${agentId}`);
    agentKeys.set(agentId, agent.agent_key);
  }
  return agentKeys.get(agentId);
}

/** The same records, each with the `agent_key` of its `agent_id`. */
export async function withAgentKeys(records) {
  const agentIds = new Set(records.map((record) => record.agent_id));
  await Promise.all([...agentIds].map(agentKey));
  return records.map((record) => ({ ...record, agent_key: agentKeys.get(record.agent_id) }));
}
