// A message's images and documents. Their bytes need the key, so no element can ask for them itself.

import { getFile } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { save } from "../lib/files.js";
import { capitalized, count } from "../lib/format.js";
import { actions } from "../ui/actions.js";

export async function fileOf(sessionId, { digest, type, title, media_type: mediaType }) {
  const blob = await getFile(`/sessions/${sessionId}/media/${digest}`);
  return new File([blob], title ?? `${type}.${mediaType.split("/")[1]}`, { type: mediaType });
}

function picture(sessionId, block, report) {
  const image = h("img", { alt: "An attached image", hidden: true, onload: () => URL.revokeObjectURL(image.src) });
  fileOf(sessionId, block).then(
    (file) => Object.assign(image, { src: URL.createObjectURL(file), hidden: false }),
    report,
  );
  return image;
}

export function medium(sessionId, block) {
  const { problem, report, button } = actions();
  const download = () => fileOf(sessionId, block).then((file) => save(file, file.name));
  return h(
    "div.attachment",
    block.type === "image" && picture(sessionId, block, report),
    h(
      "p",
      h("b", block.title ?? capitalized(block.type)),
      ` ${block.media_type}, ${count(block.bytes)} bytes `,
      button("Download", download, ".quiet"),
    ),
    problem,
  );
}
