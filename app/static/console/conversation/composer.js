// The box under a transcript. It starts a turn or, while one is live, nudges and stops it.

import { post } from "../lib/api.js";
import { h, setText } from "../lib/dom.js";
import { postOnce } from "../lib/idempotency.js";
import { button, form } from "../ui/parts.js";
import { actionRunner } from "../ui/states.js";
import { textBox } from "./text-box.js";

/** There is no `feed` before a Session's first turn, and no `startTurn` outside the playground. */
export function composer(feed, startTurn) {
  const { problem, run } = actionRunner();
  const text = textBox({ id: "message", "aria-label": "Message", "aria-keyshortcuts": "/" });
  const submit = h("button.primary");
  const hint = h("span.hint", { role: "status" });
  let stoppingId = null;

  async function send() {
    const content = text.value;
    const turn = feed?.liveTurn;
    if (!content.trim()) return;
    if (turn) await postOnce(`/invocations/${turn.id}/nudge`, { content });
    else await startTurn(content);
    if (text.value === content) text.value = ""; // unless more has been typed since
    if (turn) await feed.refresh(turn.id);
  }

  async function stop(how) {
    const { id } = feed.liveTurn;
    await post(`/invocations/${id}/${how}`);
    stoppingId = id;
    text.focus(); // the buttons go when the turn ends
    await feed.refresh(id);
  }

  const stops = [
    button("Interrupt", () => run(() => stop("interrupt"))),
    button("Cancel turn", () => run(() => stop("cancel")), ".danger"),
  ];
  const node = form(".composer", () => run(send), problem, h("div.card", text, h("div.row", hint, stops, submit)));

  function update() {
    const turn = feed?.liveTurn;
    node.hidden = !turn && !startTurn;
    for (const stopButton of stops) stopButton.hidden = !turn;
    setText(submit, turn ? "Nudge" : "Send");
    text.placeholder = turn ? "Steer this turn while it runs" : "Write a message, then press Enter";
    setText(hint, turn && turn.id === stoppingId ? "Stopping after this model call…" : "");
  }
  feed?.onChange(update);
  update();
  return node;
}
