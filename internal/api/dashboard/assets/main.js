// Chooses the page from the address and the session.

import { closeDialogs } from "./dialog.js";
import { show } from "./live.js";
import { overviewPage } from "./overview.js";
import { session, signIn, signOut, takeLinkToken, token } from "./session.js";
import { signInPage } from "./signin.js";
import { subscriptionPage } from "./subscription.js";

const signOutButton = document.querySelector("#sign-out");
let current;

function route(signOutReason) {
  const fromLink = takeLinkToken();
  if (fromLink) return signIn(fromLink);
  signOutButton.hidden = !token();
  const [, id, tab] = location.hash.match(/^#\/subscriptions\/([\w-]+)\/?([\w-]*)/) ?? [];
  if (!token()) enter(signInPage(signOutReason));
  else if (!id) enter(overviewPage());
  else if (current?.id === id) show(current.withTab(tab)); // the focus stays on the tab
  else enter(subscriptionPage(id).withTab(tab));
}

function enter(page) {
  show((current = page));
  scrollTo(0, 0);
  (document.querySelector("main input") ?? document.querySelector("main")).focus({ preventScroll: true });
}

signOutButton.onclick = () => signOut();
session.addEventListener("change", (event) => {
  closeDialogs();
  current = undefined;
  route(event.detail);
});
addEventListener("hashchange", () => route());
route();
