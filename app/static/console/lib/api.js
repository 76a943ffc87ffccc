// The public API, called with the viewer's key.

import { parseJson } from "./json.js";
import { queryString } from "./route.js";

const KEY = "turnkeep.key";

/** What the present key may do, as `/v1/identity` gave it. */
export let identity = null;

export const hasKey = () => Boolean(sessionStorage.getItem(KEY));
export const may = (operation) => identity.operations.includes(operation);
export const reachesBeyondASession = () => !identity.session_id;
export const mayReadModelCalls = () => may("create_invocation") && !identity.tenant_key && !identity.session_id;

/** Drafts go too: they belong to whoever was signed in. */
export const forgetKey = () => sessionStorage.clear();

export function keepKey(typed) {
  // Whatever cannot travel in a header becomes a character that the server then refuses.
  const key = typed.trim().replace(/[^!-~]/g, "?");
  if (key !== sessionStorage.getItem(KEY)) forgetKey();
  sessionStorage.setItem(KEY, key);
}

export async function loadIdentity(signal) {
  identity = (await get("/identity", {}, signal)).authentication;
}

export class ApiError extends Error {
  constructor(message, { status = 0, code = null, details = {}, requestId = null, retryAfterSeconds = 0 } = {}) {
    super(message);
    Object.assign(this, { status, code, details, requestId, retryAfterSeconds });
  }

  /** The request may or may not have taken effect. */
  get isUnsure() {
    return this.status === 0 || this.status >= 500;
  }
}

async function refusal(response) {
  const envelope = await response.json().catch(() => ({}));
  const message = envelope.message ?? `The server answered with status ${response.status}.`;
  return new ApiError(message, {
    status: response.status,
    code: envelope.code,
    details: envelope.details,
    requestId: envelope.request_id,
    retryAfterSeconds: Number(response.headers.get("Retry-After")) || 0,
  });
}

const unreachable = (signal) => (error) => {
  throw signal?.aborted ? error : new ApiError("The server could not be reached.");
};

export async function send(method, path, { query = {}, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` };
  if (body) headers["Content-Type"] = "application/json";
  const options = { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`/v1${path}${queryString(query)}`, options).catch(unreachable(signal));
  if (response.status === 401) dispatchEvent(new Event("keyrefused"));
  if (!response.ok) throw await refusal(response);
  return response;
}

const read = async (response) => parseJson(await response.text().catch(unreachable()));

export const get = (path, query, signal) => send("GET", path, { query, signal }).then(read);
export const post = (path, body) => send("POST", path, { body }).then(read);
export const patch = (path, body, query) => send("PATCH", path, { body, query }).then(read);
export const getFile = (path, query) => send("GET", path, { query }).then((response) => response.blob());

export async function getAll(path, query, signal) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { limit: 200, ...query, cursor }, signal);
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
