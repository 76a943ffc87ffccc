// Idempotency keys, so that sending again after a lost reply does not act twice.

import { post } from "./api.js";

// crypto.randomUUID is missing on plain HTTP.
export function newKey() {
  const numbers = [...crypto.getRandomValues(new Uint32Array(3))];
  return `console-${numbers.map((number) => number.toString(36)).join("")}`;
}

/** A function that makes this one request, and acts once however often it is called. */
export function repeatable(path, body) {
  const keyed = { ...body, idempotency_key: newKey() };
  return () => post(path, keyed);
}
