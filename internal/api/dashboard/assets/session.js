// Keeps the credential for as long as the tab lives.

const slot = "hookd.token";

// Fires "change" on signing in or out, with the reason for an unwanted sign-out as its detail.
export const session = new EventTarget();

export const token = () => sessionStorage.getItem(slot);

export function signIn(credential) {
  sessionStorage.setItem(slot, credential);
  session.dispatchEvent(new CustomEvent("change"));
}

export function signOut(reason) {
  sessionStorage.removeItem(slot);
  session.dispatchEvent(new CustomEvent("change", { detail: reason }));
}

// Takes the credential from a link like /#token=…, and leaves no trace of it in the address bar.
export function takeLinkToken() {
  // A plus is part of the token here, not a space.
  const credential = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (credential === null) return "";
  history.replaceState(null, "", location.pathname);
  return credential.trim();
}
