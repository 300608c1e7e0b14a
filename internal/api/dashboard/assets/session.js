// Keeps the credential for as long as the tab lives.

import { endSession } from "./oauth.js";

const tokenSlot = "hookd.token";
const accountSlot = "hookd.account";

// Fires "change" on signing in or out, with what the sign-in page should say as its detail.
export const session = new EventTarget();

export const token = () => sessionStorage.getItem(tokenSlot);

// Names the account that is signed in. Is undefined with a key or the admin token.
export function ownName() {
  const { did, handle } = JSON.parse(sessionStorage.getItem(accountSlot)) ?? {};
  return handle && handle !== "handle.invalid" ? handle : did;
}

const announce = (detail) => session.dispatchEvent(new CustomEvent("change", { detail }));

export function signIn(credential, who = null) {
  sessionStorage.setItem(tokenSlot, credential);
  sessionStorage.setItem(accountSlot, JSON.stringify(who));
  announce();
}

// A reason means that hookd has refused the credential. Without one, hookd is told to end an account's session.
export async function signOut(reason) {
  const toEnd = !reason && token()?.startsWith("hks_") && token();
  sessionStorage.removeItem(tokenSlot);
  sessionStorage.removeItem(accountSlot);
  announce(reason);
  try {
    if (toEnd) await endSession(toEnd);
  } catch {
    if (!token()) announce("This tab has signed out, but could not tell hookd. The session ends by itself within a day.");
  }
}

// Takes the credential from a link like /#token=…, and leaves no trace of it in the address bar.
export function takeLinkToken() {
  // A plus is part of the token here, not a space.
  const credential = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (credential === null) return "";
  history.replaceState(null, "", location.pathname);
  return credential.trim();
}
