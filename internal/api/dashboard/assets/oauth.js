// Signs in with an atproto account. hookd talks to the account's server, and this page only goes there and comes back.

const pageSlot = "hookd.page";
const timeoutMs = 30_000; // hookd gives a step 20 s

async function post(step, request) {
  let response, answer;
  try {
    response = await fetch(`oauth/${step}`, { method: "POST", signal: AbortSignal.timeout(timeoutMs), ...request });
    // A proxy in front of hookd answers with pages of its own.
    if (response.headers.get("Content-Type")?.includes("json")) answer = await response.json();
  } catch {
    throw new Error("hookd is not answering. Check that it is running and that you are online.");
  }
  if (response.status === 204 || (response.ok && answer)) return answer;
  throw new Error(answer?.message ?? `Something other than hookd answered, with status ${response.status}.`);
}

const json = (body) => ({ headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// Leaves for the page at which the user approves.
export async function startSignIn(account) {
  const { url } = await post("start", json({ account, origin: location.origin }));
  sessionStorage.setItem(pageSlot, JSON.stringify({ account, hash: location.hash }));
  location.assign(url);
}

// Returns {query, account} if the browser has just come back, and restores the address that it left.
export function takeCallback() {
  const query = new URLSearchParams(location.hash.slice(1)).get("oauth");
  if (query === null) return undefined;
  const { account, hash = "" } = JSON.parse(sessionStorage.getItem(pageSlot)) ?? {};
  sessionStorage.removeItem(pageSlot);
  history.replaceState(null, "", location.pathname + hash);
  return { query, account };
}

// Resolves to {token, did, handle}.
export const finishSignIn = (query) => post("finish", json({ query }));

// With keepalive, the request outlives a tab that is closed at once.
export const endSession = (token) => post("sign-out", { headers: { Authorization: `Bearer ${token}` }, keepalive: true });
