// The box under a transcript. It starts, edits and queues turns or, while one is live, nudges and stops it.

import { fill, h, setText } from "../lib/dom.js";
import { actions } from "../ui/actions.js";
import { button, form } from "../ui/parts.js";
import { attachments } from "./attachments.js";
import { fileOf } from "./media.js";
import { textOf } from "./message.js";
import { Outbox } from "./outbox.js";
import { stops } from "./stops.js";
import { textBox } from "./text-box.js";

const UNSURE = "It may have arrived. Sending it again will not double it.";

/** Outside the playground there is no `author`, and it only steers. `onSend` is called as a message leaves the box. */
export function composer(feed, author, onSend) {
  const { problem, report } = actions((path) =>
    /^\/(input|content)/.test(path) ? "The message" : author?.nameOf(path),
  );
  const outbox = new Outbox(feed, author?.admission);
  const files = attachments(report);
  const onpaste = ({ clipboardData }) => author && files.add([...clipboardData.files]);
  const text = textBox({ id: "message", "aria-label": "Message", "aria-keyshortcuts": "/", onpaste });
  const submit = h("button.primary");
  const queue = button("Queue", () => send({ isQueued: true }));
  const stopping = stops(feed);
  const banner = h(
    "div.row.editing",
    h("span.hint", "This replaces that turn and all after it."),
    button("Keep it", stopEditing, ".quiet"),
  );
  let editing = null; // {replaces, draft}, where `draft` is what the box held before

  const read = () => ({ text: text.value, files: files.get() });
  function write(message) {
    text.value = message.text;
    files.set(message.files);
  }

  function stopEditing() {
    write(editing?.draft ?? { text: "", files: [] });
    editing = null;
    update();
  }

  async function edit({ invocation_id: replaces, session_id: sessionId, content }) {
    const media = await Promise.all(content.filter(({ digest }) => digest).map((block) => fileOf(sessionId, block)));
    editing = { replaces, draft: editing?.draft ?? read() };
    write({ text: textOf(content), files: media });
    update();
    text.focus();
  }

  async function send(options) {
    const message = { ...read(), replaces: editing?.replaces, ...options };
    if (!message.text.trim() && !message.files.length) return;
    stopEditing(); // which empties the box at once, so that typing can go on
    fill(problem);
    onSend();
    try {
      await outbox.send(message);
    } catch (error) {
      giveBack(error.unsent);
      report(error.isUnsure ? new Error(`${error.message} ${UNSURE}`) : error);
    }
  }

  function giveBack(unsent) {
    const { replaces } = unsent[0];
    if (replaces) editing = { replaces, draft: read() };
    const all = replaces ? unsent : [...unsent, read()];
    write({
      text: all
        .map((one) => one.text)
        .filter(Boolean)
        .join("\n"),
      files: all.flatMap((one) => one.files),
    });
    update();
  }

  const controls = h("div.row", author && files.control, stopping.controls, queue, submit);
  const node = form(
    ".composer",
    () => send({}),
    problem,
    stopping.problem,
    h("div.card", banner, files.list, text, controls),
  );

  function update() {
    const isNudging = Boolean(feed.liveTurn) && !editing;
    node.hidden = feed.hasStopped || !(feed.liveTurn || author || text.value);
    banner.hidden = !editing;
    queue.hidden = !(isNudging && author);
    setText(submit, isNudging || !author ? "Nudge" : "Send");
    text.placeholder = isNudging ? "Steer this turn while it runs" : "Write a message, then press Enter";
  }
  feed.onChange(update);
  update();
  return { node, edit };
}
