// Reads and changes the part of the address after the #, which holds all that says what is showing.

// #/subscriptions/my%20bot/events?after=5 has the path ["subscriptions", "my bot", "events"].
export function address() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { path: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query) };
}

function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // A name like "100%" was typed as it is.
  }
}

export const href = (...path) => `#/${path.map(encodeURIComponent).join("/")}`;

export const hrefWithQuery = (query) => href(...address().path) + (query.size ? `?${query}` : "");
