// The three ways to end the live turn.

import { post } from "../lib/api.js";
import { fill, h, setText } from "../lib/dom.js";
import { actions } from "../ui/actions.js";

export function stops(feed) {
  const { problem, button } = actions();
  const hint = h("span.hint", { role: "status" });

  function stopButton(label, title, path, { body, classes } = {}) {
    async function stop() {
      const { id } = feed.liveTurn;
      await post(`/invocations/${id}/${path}`, body);
      document.getElementById("message").focus(); // the buttons go when the turn ends
      await feed.refresh(id);
      if (feed.liveTurn?.id === id) setText(hint, body ? "Stopping…" : "Stopping after this model call…");
    }
    return Object.assign(button(label, stop, classes), { title });
  }

  const buttons = [
    stopButton("Stop", "Now, and keep the text so far", "interrupt", { body: { immediate: true } }),
    stopButton("Interrupt", "After this model call, and keep its work", "interrupt"),
    stopButton("Cancel turn", "Now, and drop its work", "cancel", { classes: ".danger" }),
  ];
  feed.watch(
    () => feed.liveTurn?.id ?? null,
    () => {
      for (const one of buttons) one.hidden = !feed.liveTurn;
      for (const notice of [problem, hint]) fill(notice);
    },
  );
  return { problem, controls: [hint, buttons] };
}
