// Addresses have the form #/section/id?query, so every page can be linked and the server needs no routes.

export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value);
  const pairs = given.flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const href = (path, query = {}) => `#/${path}${queryString(query)}`;

export function currentRoute() {
  const [path, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id = ""] = path.split("/");
  // The ID goes into API paths, where it must stay one segment.
  return { section, id: id.replace(/[^\w-]/g, "_"), query: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}

/** Going to the present address loads it again. */
export function go(address) {
  if (address === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}

export const reload = () => go(location.hash);
