// Puts an error or a warning under the control that it is about. Controls are named by the API's paths, like filters[0].dids.

import { h } from "./dom.js";
import { inPageWords } from "./labels.js";

let made = 0;

// A refusal's message starts with the path of the field at fault, if there is one.
export function faultOf({ message }) {
  const [, field, rest] = message.match(/^([\w.[\]-]+): (.*)$/s) ?? [];
  return field ? { field, message: rest } : { field: "", message };
}

function controlOf(form, path) {
  const isAbout = ({ name }) => name && path.startsWith(name) && /^($|[.[])/.test(path.slice(name.length));
  return [...form.elements].filter(isAbout).sort((a, b) => b.name.length - a.name.length)[0];
}

// Returns the control, or undefined if the form has none for that field. The tone is bad or warn.
export function addNote(form, tone, { field, message }) {
  const control = controlOf(form, field);
  if (!control) return undefined;
  const id = `note-${++made}`;
  (control.closest(".field") ?? control.closest("fieldset") ?? control.parentElement).append(h("p.note", { id, role: "alert", "data-tone": tone }, inPageWords(message)));
  control.setAttribute("aria-describedby", [id, ...descriptions(control)].join(" "));
  if (tone === "bad") control.ariaInvalid = "true";
  reveal(control);
  return control;
}

export function clearNotes(within) {
  for (const note of within.querySelectorAll(".note")) note.remove();
  for (const control of [within, ...within.querySelectorAll("[aria-describedby]")]) {
    control.ariaInvalid = null;
    control.setAttribute("aria-describedby", descriptions(control).filter((id) => !id.startsWith("note-")).join(" "));
  }
}

const descriptions = (control) => control.getAttribute("aria-describedby")?.split(" ").filter(Boolean) ?? [];

export function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
}
