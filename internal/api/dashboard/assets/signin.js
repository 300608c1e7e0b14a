// Asks for an account to sign in with, or for an API key or the admin token.

import { call } from "./api.js";
import { h } from "./dom.js";
import { field, input } from "./fields.js";
import { sentence } from "./format.js";
import { draw } from "./live.js";
import { finishSignIn, startSignIn, takeCallback } from "./oauth.js";
import { signIn } from "./session.js";

// This is taken before the first page is chosen, so that the address never goes on showing it.
let callback = takeCallback();

export function signInPage(reason) {
  const typed = callback?.account;
  let problem = { form: "neither", message: reason };
  let progress; // what is being waited for

  // Runs one attempt at a time, and shows its failure in its own form.
  async function attempt(form, waitingFor, action) {
    if (progress) return;
    [problem, progress] = [{}, waitingFor];
    queueMicrotask(draw); // The page may not be showing yet.
    await action().catch((error) => (problem = { form, message: error.message }));
    progress = undefined;
    draw();
  }

  function submitAccount(event) {
    event.preventDefault();
    attempt("account", "Finding your server…", () => startSignIn(event.target.elements.account.value));
  }

  function submitKey(event) {
    event.preventDefault();
    const credential = event.target.elements.token.value.trim().replace(/^bearer\s+/i, "");
    attempt("key", "Checking the key…", () => call("GET", "status", { credential }).then(() => signIn(credential)));
  }

  if (callback) {
    const { query } = callback;
    callback = undefined;
    attempt("account", "Signing you in…", () => finishSignIn(query).then(({ token, did, handle }) => signIn(token, { did, handle })));
  }

  const filled = { required: true, pattern: ".*\\S.*" };
  const problemIn = (form) => h("p.problem", { role: "alert" }, problem.form === form && problem.message && sentence(problem.message));
  const hookdURL = new URL(".", location.href).href.replace(/\/$/, "");

  const view = () =>
    h("div.card.signin",
      h("h1", "Sign in to hookd"),
      h("p.muted", { role: "status" }, progress ?? "Verified AT Protocol events, delivered as webhooks."),
      problemIn("neither"),
      h("form.stack", { onsubmit: submitAccount },
        field("Your handle",
          input({ name: "account", value: typed, placeholder: "alice.bsky.social", autocomplete: "username", autocorrect: "off", inputmode: "url", ...filled }),
          "You approve at your own server. hookd learns who you are, and gets no access to your account."),
        problemIn("account"),
        h("button.button.primary", "Continue")),
      h("form.stack.other", { onsubmit: submitKey },
        field("Or an API key or the admin token",
          input({ name: "token", type: "password", placeholder: "hk_…", ...filled }),
          "It is kept in this tab until you close it."),
        problemIn("key"),
        h("button.button", "Sign in with a key")),
      h("p.help", "Get a key with ", h("code", `hookd login HANDLE --url ${hookdURL} --print-key`),
        ". If you run this server, its log says which file holds the admin token."));

  return { title: () => "Sign in", view };
}
