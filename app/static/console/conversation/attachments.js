// The files that go with the next message.

import { fill, h } from "../lib/dom.js";
import { base64 } from "../lib/files.js";
import { icon } from "../ui/icons.js";
import { button } from "../ui/parts.js";

const PDF = "application/pdf";
const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp", PDF];

export async function inputBlock(file) {
  const source = { media_type: file.type, data: await base64(file) };
  return file.type === PDF ? { type: "document", source, title: file.name.slice(0, 255) } : { type: "image", source };
}

export function attachments(report) {
  let files = [];
  const list = h("div.row.files");

  function set(wanted) {
    files = wanted;
    const remove = (file) =>
      Object.assign(
        button("×", () => set(files.filter((one) => one !== file)), ".quiet"),
        { ariaLabel: `Remove ${file.name}` },
      );
    fill(
      list,
      files.map((file) => h("span.card", file.name, remove(file))),
    );
  }

  function add(chosen) {
    set([...files, ...chosen.filter(({ type }) => TYPES.includes(type))]);
    const refused = chosen.find(({ type }) => !TYPES.includes(type));
    if (refused) report(new Error(`${refused.name} is not a PDF, or an image in PNG, JPEG, GIF or WebP.`));
  }

  const picker = h("input", { type: "file", multiple: true, accept: TYPES.join(), hidden: true });
  picker.addEventListener("change", () => {
    add([...picker.files]);
    picker.value = "";
  });
  const control = h(
    "button.quiet",
    { type: "button", "aria-label": "Attach files", title: "Attach files", onclick: () => picker.click() },
    icon("attach"),
  );
  return { list, control: h("span", control, picker), add, set, get: () => files };
}
