// Asks for an API key or the admin token.

import { call } from "./api.js";
import { h } from "./dom.js";
import { field, input } from "./fields.js";
import { sentence } from "./format.js";
import { draw } from "./live.js";
import { signIn } from "./session.js";

export function signInPage(problem) {
  async function onsubmit(event) {
    event.preventDefault();
    const credential = event.target.elements.token.value.trim().replace(/^bearer\s+/i, "");
    try {
      await call("GET", "status", { credential });
      signIn(credential);
    } catch (error) {
      problem = error.message;
      draw();
    }
  }

  const view = () =>
    h("form.card.signin", { onsubmit },
      h("h1", "Sign in to hookd"),
      h("p.muted", "Verified AT Protocol events, delivered as webhooks."),
      field("API key or admin token",
        input({ name: "token", type: "password", placeholder: "hk_…", required: true, pattern: ".*\\S.*" }),
        "It is kept in this tab until you close it."),
      h("p.problem", { role: "alert" }, problem && sentence(problem)),
      h("button.button.primary", "Sign in"),
      h("p.help", "Get a key with ", h("code", "hookd login HANDLE --print-key"), ". If you run this server, its log says which file holds the admin token."));

  return { title: () => "Sign in", view };
}
