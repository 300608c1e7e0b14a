// A form that makes one call: it sends once at a time, and shows a refusal at the field at fault.

import { h } from "./dom.js";
import { inPageWords } from "./labels.js";
import { addNote, clearNotes, faultOf, reveal } from "./notes.js";
import { button, complain } from "./parts.js";

// done gets what submit resolved to. Without cancel, the form has no such button.
export function actionForm({ body, verb, look = "primary", submit, done, cancel, cancelLabel = "Cancel" }) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(`button.button.${look}`, verb);
  const cancelButton = cancel && button(cancelLabel, cancel);
  const form = h("form", { onsubmit, oninput }, h("div.body", body), h("footer", problem, cancelButton, confirm));
  // The browser cannot point at a field in a closed section.
  form.addEventListener("invalid", (event) => reveal(event.target), true);

  function oninput({ target }) {
    problem.textContent = "";
    clearNotes(target.closest(".field, fieldset") ?? target);
  }

  // A call that has been sent cannot be taken back, so Cancel is not offered meanwhile.
  function setBusy(busy) {
    confirm.ariaBusy = busy ? "true" : null;
    if (cancelButton) cancelButton.disabled = busy;
    form.dispatchEvent(new CustomEvent("busy", { detail: busy }));
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    problem.textContent = "";
    setBusy(true);
    try {
      done(await submit());
    } catch (error) {
      refuse(error);
    } finally {
      setBusy(false);
    }
  }

  function refuse(error) {
    if (!form.isConnected) complain(error); // The reader has moved on.
    for (const invalid of form.querySelectorAll("[aria-invalid]")) clearNotes(invalid.closest(".field, fieldset") ?? invalid);
    const control = addNote(form, "bad", faultOf(error));
    if (control) {
      (control.elements?.[0] ?? control).focus();
      control.scrollIntoView({ block: "center" });
    } else {
      problem.textContent = error.unanswered ? `${error.message} This may have been done already, and it is safe to try again.` : inPageWords(error.message);
    }
  }

  return form;
}
