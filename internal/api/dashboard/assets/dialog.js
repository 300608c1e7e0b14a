// Modal dialogs. The browser traps the focus in one, closes it on Escape and gives the focus back.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { button, toast } from "./parts.js";

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function open(title, content, wide) {
  const dialog = h(wide ? "dialog.wide" : "dialog", { "aria-label": title }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  dialog.addEventListener("close", () => dialog.remove());
  return dialog;
}

// Shows something, and resolves when the reader has closed it.
export function tell(title, ...body) {
  const dialog = open(title, [h("div.body", body), h("footer", button("Done", () => dialog.close(), "primary"))]);
  return new Promise((resolve) => dialog.addEventListener("close", resolve));
}

// Shows a form until submit() succeeds, then closes it and passes the result to done().
export function ask({ title, body, verb, look = "primary", wide, submit, done }) {
  const problem = h("p.problem", { role: "alert", id: "problem" });
  const confirm = h(`button.button.${look}`, verb);
  const form = h("form", { onsubmit, oninput: forgive }, h("div.body", body), h("footer", problem, button("Cancel", () => dialog.close()), confirm));
  // The browser cannot point at a field in a closed section.
  form.addEventListener("invalid", (event) => reveal(event.target), true);
  const dialog = open(title, form, wide);

  function forgive() {
    problem.textContent = "";
    for (const control of form.elements) control.ariaInvalid = null;
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    forgive();
    try {
      const result = await submit();
      dialog.close();
      done(result);
    } catch (error) {
      if (!dialog.open) return toast(sentence(error.message), "bad");
      problem.textContent = sentence(blame(form, error.message));
    } finally {
      confirm.ariaBusy = null;
    }
  }
}

// A refusal starts with the path of the field at fault, and controls are named by their paths.
// This points at that control, and returns the message with its label in place of the path.
function blame(form, message) {
  const control = [...form.elements].findLast(({ name }) => name && message.startsWith(name) && /[:.[]/.test(message[name.length]));
  if (!control) return message;
  reveal(control);
  control.ariaInvalid = "true";
  control.setAttribute("aria-errormessage", "problem");
  (control.elements?.[0] ?? control).focus();
  const label = (control.labels?.[0] ?? control).querySelector("span, legend");
  return label ? message.replace(/^\S+:/, `${label.textContent}:`) : message;
}

function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
}
