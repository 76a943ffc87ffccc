// The forms for a tool call that waits for a person: to approve it, or to give its result.

import { may, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { asTyped } from "../lib/json.js";
import { actions } from "../ui/actions.js";
import { icon } from "../ui/icons.js";
import { codeBlock } from "../ui/parts.js";
import { textBox } from "./text-box.js";

const about = (call, need, where) => [
  h("header", icon("call"), h("b.mono", call.name), h("span.muted", `is waiting for ${need}`), where?.()),
  codeBlock(call.input),
];

/** `where()` says whose call it is, if the page does not. `after` is awaited once the API has taken the answer. */
export function toolAnswer(invocationId, call, { where, after }) {
  const { problem, form } = actions((path) => path.endsWith("/content") && "The result");
  const result = textBox({ "aria-label": `Result of ${call.name}`, placeholder: "JSON or plain text", required: true });
  const isError = h("input", { type: "checkbox" });
  async function answer() {
    const given = { tool_call_id: call.id, content: asTyped(result.value), is_error: isError.checked };
    await post(`/invocations/${invocationId}/tool-results`, { results: [given] });
    await after();
  }
  const controls = h("div.row", result, h("label.check", isError, "Error"), h("button.primary", "Send result"));
  return form(".card.answer", answer, about(call, "a result", where), controls, problem);
}

export function approval(invocationId, call, { where, after }) {
  const { problem, button } = actions((path) => path.endsWith("/reason") && "The reason");
  const reason = h("input", { "aria-label": `Reason for ${call.name}`, placeholder: "A reason, if you wish" });
  async function decide(approved) {
    const decision = { tool_call_id: call.id, approved, reason: reason.value.trim() || undefined };
    await post(`/invocations/${invocationId}/approvals`, { decisions: [decision] });
    await after();
  }
  const verdicts = [button("Deny", () => decide(false), ".danger"), button("Approve", () => decide(true), ".primary")];
  return h(
    "div.card.answer.approval",
    about(call, "approval", where),
    may("submit_tool_results") && h("div.row", reason, verdicts),
    problem,
  );
}
