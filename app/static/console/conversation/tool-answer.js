// The form that answers one host tool call.

import { h } from "../lib/dom.js";
import { parseJson } from "../lib/json.js";
import { icon } from "../ui/icons.js";
import { codeBlock, form } from "../ui/parts.js";
import { actionRunner } from "../ui/states.js";
import { textBox } from "./text-box.js";

function jsonOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

export function toolAnswer(call, submit) {
  const { problem, run } = actionRunner();
  const result = textBox({ "aria-label": `Result of ${call.name}`, placeholder: "JSON or plain text", required: true });
  const isError = h("input", { type: "checkbox" });
  const answer = () => submit({ tool_call_id: call.id, content: jsonOrText(result.value), is_error: isError.checked });
  return form(
    ".card.answer",
    () => run(answer),
    h("header", icon("call"), h("b.mono", call.name), h("span.muted", "is waiting for a result")),
    codeBlock(call.input),
    h("div.row", result, h("label.check", isError, "Error"), h("button.primary", "Send result")),
    problem,
  );
}
