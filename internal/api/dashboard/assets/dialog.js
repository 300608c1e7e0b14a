// Modal dialogs. The browser traps the focus in one, closes it on Escape and gives the focus back.
// So nothing that is costly to lose goes in a dialog: the editor and a new secret are on pages.

import { h } from "./dom.js";
import { actionForm } from "./form.js";
import { button } from "./parts.js";

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function open(title, content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function tell(title, ...body) {
  const dialog = open(title, [h("div.body", body), h("footer", button("Done", () => dialog.close(), "primary"))]);
}

// Shows an actionForm until it succeeds.
export function ask({ title, done, ...options }) {
  const form = actionForm({
    ...options,
    cancel: () => dialog.close(),
    done(result) {
      dialog.close();
      done(result);
    },
  });
  const dialog = open(title, form);
  // Escape would look as if it cancelled the call.
  form.addEventListener("busy", ({ detail: busy }) => dialog.setAttribute("closedby", busy ? "none" : "closerequest"));
}
