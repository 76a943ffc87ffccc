// Numbers, times and IDs as people read them.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const NONE = "–";
export const count = formatter({});
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const dollars = formatter({ style: "currency", currency: "USD", maximumFractionDigits: 9 });
export const moment = (time) => dateAndTime.format(new Date(time));
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
export const inWords = (name) => capitalized(name.replaceAll("_", " "));

// A UUIDv7 begins with the time, so its end is what tells neighbours apart.
export const shortId = (id) => `${id.slice(0, 5)}…${id.slice(-8)}`;

/** The time of day, with the date unless it is today's. */
export function clock(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : moment(time);
}

export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (minutes < 1) return `${(milliseconds / 1000).toFixed(1)} s`;
  const [whole, rest] =
    minutes < 60 ? [`${minutes} min`, `${seconds % 60} s`] : [`${Math.floor(minutes / 60)} h`, `${minutes % 60} min`];
  return rest.startsWith("0") ? whole : `${whole} ${rest}`;
}

/** Each kind of token that the API counts. Input leaves out the cache, and output includes reasoning. */
export const TOKEN_KINDS = {
  input_tokens: "Input",
  cache_read_input_tokens: "Cache read",
  cache_creation_input_tokens: "Cache write",
  output_tokens: "Output",
};

export function tokens(usage) {
  if (!usage) return NONE;
  const { cache_read_input_tokens: read, cache_creation_input_tokens: written } = usage;
  const cache = [read && `${count(read)} cache read`, written && `${count(written)} cache write`];
  return [`${count(usage.input_tokens)} in`, ...cache, `${count(usage.output_tokens)} out`].filter(Boolean).join(", ");
}

export function cost(usage) {
  if (!usage) return NONE;
  return usage.estimated_cost ? dollars(usage.estimated_cost.total) : "No price";
}
