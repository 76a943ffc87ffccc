// Idempotency keys, so that sending again after a lost reply does not act twice.

import { post } from "./api.js";

let unconfirmed = null;

// crypto.randomUUID is missing on plain HTTP.
export function newKey() {
  const numbers = [...crypto.getRandomValues(new Uint32Array(3))];
  return `console-${numbers.map((number) => number.toString(36)).join("")}`;
}

/** Repeating a request that has not yet succeeded repeats its key. */
export async function postOnce(path, body) {
  const request = JSON.stringify([path, body]);
  if (unconfirmed?.request !== request) unconfirmed = { request, key: newKey() };
  const reply = await post(path, { ...body, idempotency_key: unconfirmed.key });
  unconfirmed = null;
  return reply;
}
