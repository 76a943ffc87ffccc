// Server-sent events over fetch, since EventSource cannot send a key.

import { send } from "./api.js";
import { parseJson } from "./json.js";

/** Connects, then gives the frames to iterate. */
export async function openStream(path, query, signal) {
  return frames((await send("GET", path, { query, signal })).body);
}

async function* frames(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    // A frame is one line of JSON that names its own type and cursor.
    for (const line of lines) if (line.startsWith("data:")) yield parseJson(line.slice("data:".length));
  }
}
