// Chooses the page from the address and the session.

import { address } from "./address.js";
import { closeDialogs } from "./dialog.js";
import { h } from "./dom.js";
import { createPage } from "./editor/create.js";
import { forgetDrafts } from "./editor/drafts.js";
import { editPage } from "./editor/edit.js";
import { show } from "./live.js";
import { overviewPage } from "./overview/page.js";
import { empty, linkButton } from "./parts.js";
import { ignoreRepeatedPresses } from "./presses.js";
import { ownName, session, signIn, signOut, takeLinkToken, token } from "./session.js";
import { setsPage } from "./sets/list.js";
import { setPage } from "./sets/members.js";
import { signInPage } from "./signin.js";
import { subscriptionPage } from "./subscription/page.js";
import { forgetSecrets } from "./subscription/secret.js";

const signOutButton = document.querySelector("#sign-out");
let current; // {key, page}

const missingPage = () => ({
  title: () => "No such page",
  view: () => h("div.card", empty("No such page", "The address may have been cut off.", linkButton("Overview", "#/"))),
});

// Returns the function that makes the page, and its argument.
function choose([section, name, part]) {
  if (!section) return [overviewPage];
  if (section === "new") return [createPage];
  if (section === "sets") return name ? [setPage, name] : [setsPage];
  if (section === "subscriptions") return name ? [part === "edit" ? editPage : subscriptionPage, name] : [overviewPage];
  return [missingPage];
}

function showMasthead() {
  signOutButton.hidden = document.querySelector("#sets").hidden = !token();
  document.querySelector("#account").textContent = ownName() ?? "";
}

function route(signOutReason) {
  const fromLink = takeLinkToken();
  if (fromLink) return signIn(fromLink);
  closeDialogs();
  showMasthead();
  const [makePage, argument] = token() ? choose(address().path) : [signInPage, signOutReason];
  const key = `${makePage.name} ${argument}`;
  if (current?.key === key) return show(current.page); // Only a tab or a list has changed, so the focus stays.
  current = { key, page: makePage(argument) };
  show(current.page);
  scrollTo(0, 0);
  (document.querySelector(".signin input") ?? document.querySelector("main")).focus({ preventScroll: true });
}

signOutButton.onclick = () => {
  forgetDrafts();
  forgetSecrets();
  signOut();
};
session.addEventListener("change", (event) => {
  current = undefined;
  route(event.detail);
});
addEventListener("hashchange", () => route());
addEventListener("popstate", closeDialogs); // Back may lead to the same address.
ignoreRepeatedPresses();
route();
