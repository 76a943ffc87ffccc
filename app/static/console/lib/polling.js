// For what no stream reports.

export const POLL_MS = 1500;

/** Calls `look` again and again until the signal aborts. A look that fails is made up for by the next. */
export async function poll(signal, look) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (signal.aborted) return;
    if (!document.hidden) await look().catch(() => {});
  }
}
