// Signs in with an atproto account. hookd talks to the account's server, and this page only goes there and comes back.

import { send } from "./http.js";

const pageSlot = "hookd.page";

// Leaves for the page at which the user approves.
export async function startSignIn(account) {
  const { url } = await send("POST", "oauth/start", { body: { account, origin: location.origin } });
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
export const finishSignIn = (query) => send("POST", "oauth/finish", { body: { query } });

// With keepalive, the request outlives a tab that is closed at once.
export const endSession = (credential) => send("POST", "oauth/sign-out", { credential, keepalive: true });
