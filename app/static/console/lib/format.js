// Numbers, times and IDs as people read them.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const cents = formatter({ style: "currency", currency: "USD" });
const fractionsOfCents = formatter({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const NONE = "–";
export const count = formatter({});
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const dollars = (amount) => (amount > 0 && amount < 0.01 ? fractionsOfCents(amount) : cents(amount));
export const moment = (time) => dateAndTime.format(new Date(time));
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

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
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const inputTokens = (usage) =>
  usage.input_tokens + (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0);

export const tokens = (usage) =>
  usage ? `${compact(inputTokens(usage))} in, ${compact(usage.output_tokens)} out` : NONE;

export const cost = (usage) => (usage?.estimated_cost ? dollars(Number(usage.estimated_cost.total)) : NONE);
