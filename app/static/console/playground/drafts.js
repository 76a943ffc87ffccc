// The playground's settings. Each Session has its own, and what is edited lasts as long as the tab and its key.

import { get } from "../lib/api.js";
import { draftOf } from "./spec.js";

const IMPORTED = "none"; // the provider of a turn that called no model
const TURNS_SEARCHED = 10;

const nameOf = (sessionId) => `turnkeep.playground.${sessionId ?? "new"}`;

export const saveDraft = (sessionId, draft) => sessionStorage.setItem(nameOf(sessionId), JSON.stringify(draft));

async function lastSpec(sessionId, signal) {
  const { items } = await get("/invocations", { session_id: sessionId, limit: TURNS_SEARCHED }, signal);
  for (const { id } of items) {
    const { spec } = await get(`/invocations/${id}`, {}, signal);
    if (spec.model.provider !== IMPORTED) return spec;
  }
}

export async function loadDraft(sessionId, models, signal) {
  const edited = JSON.parse(sessionStorage.getItem(nameOf(sessionId)));
  if (edited) return edited;
  const first = models.find(({ provider }) => provider === "echo") ?? models.find((model) => model.recommended);
  const spec = sessionId && (await lastSpec(sessionId, signal));
  return draftOf(spec || { model: first && { provider: first.provider, id: first.id } }, models);
}
