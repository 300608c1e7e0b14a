// Form controls with their labels.

import { h } from "./dom.js";

const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
let hints = 0;

export const input = (attributes) => h("input", { ...verbatim, ...attributes });
export const textarea = (attributes, text) => h("textarea", { ...verbatim, rows: 1, ...attributes }, text);

// Options are [value, label].
export function select(attributes, options, chosen) {
  return h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export function field(label, control, hint) {
  const id = `hint-${++hints}`;
  if (hint) control.setAttribute("aria-describedby", id);
  return h("div.field", h("label", h("span", label), control), hint && h("small", { id }, hint));
}

// One of several large choices, each [value, label, description].
export function choices(name, legend, options, chosen) {
  const radios = options.map(([value]) => h("input", { type: "radio", name, value, checked: value === chosen }));
  const labels = options.map(([, label, description], i) => h("label.choice", radios[i], h("span", h("strong", label), h("small", description))));
  return {
    element: h("fieldset.choices", h("legend", legend), labels),
    get value() {
      return radios.find((radio) => radio.checked).value;
    },
    set value(value) {
      radios.find((radio) => radio.value === value).checked = true;
    },
  };
}

export const checkbox = (attributes) => h("input", { type: "checkbox", ...attributes });
export const check = (label, box) => h("label.check", box, label);
export const section = (title, open, ...body) => h("details.more", { open }, h("summary", title), h("div.stack", body));

// An empty control reads as null, which the API takes as "the default".
export const numberOf = (control) => (control.value === "" ? null : control.valueAsNumber);
export const wordsOf = (control) => control.value.split(/[\s,]+/).filter(Boolean);
export const timeOf = (control) => (control.value === "" ? null : new Date(control.value).toISOString());
