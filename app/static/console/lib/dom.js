// Builds DOM nodes. A string is always a text node, so nothing here can turn data into markup.

/** h("a.button", {href, onclick}, "Label"). The attributes are optional; empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style")
      Object.assign(node.style, value); // the policy forbids the attribute
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** Leaves equal text alone, so that a screen reader does not announce it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Returns a function that sets a list's children from entries of the form {key, build}.
 * A child whose key stays is left in place, and so keeps its focus, selection and typed text.
 */
export function keyedChildren(parent) {
  let built = new Map();
  return (entries) => {
    const wanted = new Map(entries.map(({ key, build }) => [key, built.get(key) ?? build()]));
    for (const [key, node] of built) if (!wanted.has(key)) node.remove();
    let next = parent.firstChild;
    for (const node of wanted.values()) {
      if (node === next) next = next.nextSibling;
      else parent.insertBefore(node, next);
    }
    built = wanted;
  };
}
