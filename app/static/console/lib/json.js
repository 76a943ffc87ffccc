// JSON that keeps every digit of integers too large for a double, where the browser allows it.

function keepBigIntegers(_, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && JSON.rawJSON && /^-?\d+$/.test(context.source) ? JSON.rawJSON(context.source) : value;
}

// A reviver makes parsing several times slower, so it is used only where it could matter.
export const parseJson = (text) => JSON.parse(text, /\d{16}/.test(text) ? keepBigIntegers : undefined);

export const prettyJson = (value) => JSON.stringify(value, null, 2);

/** The value that some text spells, if storing that would change nothing but its spaces. Otherwise the text. */
export function asTyped(text) {
  try {
    const value = parseJson(text);
    const unspaced = text.replace(/("(?:[^"\\]|\\.)*")|\s+/g, "$1");
    return JSON.stringify(value) === unspaced ? value : text;
  } catch {
    return text;
  }
}
