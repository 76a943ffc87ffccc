// JSON that keeps every digit of integers too large for a double, where the browser allows it.

function keepBigIntegers(_, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

// A reviver makes parsing several times slower, so it is used only where it could matter.
export const parseJson = (text) => JSON.parse(text, /\d{16}/.test(text) ? keepBigIntegers : undefined);

export const prettyJson = (value) => JSON.stringify(value, null, 2);
