// Form controls with their labels.

import { h } from "./dom.js";

const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
let hints = 0;

export const input = (attributes) => h("input", { ...verbatim, ...attributes });
export const textarea = (attributes, text) => h("textarea", { ...verbatim, rows: 1, ...attributes }, text);

// Choices are [value, label].
export function select(name, choices, chosen) {
  return h("select", { name }, choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export function field(label, control, hint) {
  const id = `hint-${++hints}`;
  if (hint) control.setAttribute("aria-describedby", id);
  return h("div.field", h("label", h("span", label), control), hint && h("small", { id }, hint));
}

export const checkbox = (attributes) => h("input", { type: "checkbox", ...attributes });
export const check = (label, box) => h("label.check", box, label);
export const section = (title, open, ...body) => h("details.more", { open }, h("summary", title), h("div.stack", body));

// An empty control reads as null, which the API takes as "the default".
export const numberOf = (control) => (control.value === "" ? null : control.valueAsNumber);
export const timeOf = (control) => (control.value === "" ? null : new Date(control.value).toISOString());
