// Makes, rotates and shows signing secrets. hookd never shows one again, so the tab keeps each until its owner has saved it.

import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { field, select } from "../fields.js";
import { moment } from "../format.js";
import { draw, refresh } from "../live.js";
import { button, card, notice, toast } from "../parts.js";
import { post } from "./actions.js";

const prefix = "hookd.secret.";
const unsavedSlot = (id) => prefix + id;
const unansweredSlot = (id) => `${prefix}unanswered.${id}`;

// The page makes the secret, so that a lost answer cannot lose it.
export const newSecret = () => `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;

export const showSecret = (id, secret) => sessionStorage.setItem(unsavedSlot(id), secret);

export function forgetSecrets() {
  for (const slot of Object.keys(sessionStorage)) if (slot.startsWith(prefix)) sessionStorage.removeItem(slot);
}

export function secretCard({ id }) {
  const secret = sessionStorage.getItem(unsavedSlot(id));
  if (!secret) return null;
  function forget() {
    sessionStorage.removeItem(unsavedSlot(id));
    draw();
  }
  return card("Save the signing secret", null,
    h("div.padded",
      h("p", "Your endpoint checks each request's signature with it. It stays here until you have saved it or close this tab, and ", h("strong", "cannot be shown again.")),
      h("div.secret", h("code", secret), h("div.actions", button("Copy", () => copy(secret), "primary"), button("I have saved it", forget)))));
}

async function copy(secret) {
  getSelection().selectAllChildren(document.querySelector(".secret code"));
  try {
    await navigator.clipboard.writeText(secret);
    toast("Copied.");
  } catch {
    toast("The secret is selected, for you to copy."); // A page on plain HTTP has no clipboard.
  }
}

export function rotate(subscription) {
  const { id, oldSecretUntil } = subscription;
  // Sending the same secret again changes nothing, so a rotation that got no answer is repeated rather than followed by another.
  const unanswered = sessionStorage.getItem(unansweredSlot(id));
  const secret = unanswered ?? newSecret();
  const grace = select({ name: "graceSeconds" }, [[0, "Not at all"], [3600, "1 hour"], [86_400, "24 hours"], [604_800, "7 days"]], 86_400);
  ask({
    title: "Rotate the signing secret",
    body: [
      h("p", "Requests carry a signature from each secret for a while, so the endpoint can switch without missing one."),
      oldSecretUntil && !unanswered && notice("warn", "The last rotation is not over",
        `The secret before it was to sign until ${moment(oldSecretUntil)}. Rotating again stops that now, and an endpoint that still uses it will refuse every request.`),
      field("Keep signing with the current secret", grace),
    ],
    verb: "Rotate",
    submit() {
      sessionStorage.setItem(unansweredSlot(id), secret);
      return post(subscription, "rotate-secret", { secret, graceSeconds: Number(grace.value) });
    },
    done() {
      sessionStorage.removeItem(unansweredSlot(id));
      showSecret(id, secret);
      draw();
      document.querySelector(".secret button")?.focus();
      refresh();
    },
  });
}
