// The controls that filters are made of. Each is {key, control, element, read}, and reads as undefined while it is empty.

import { h } from "../dom.js";
import { check, checkbox, field, textarea, wordsOf } from "../fields.js";
import { withHandles } from "../format.js";
import { filterLabels } from "../labels.js";
import { known } from "./collections.js";

const some = (values) => (values.length ? values : undefined);

const mayHoldSpaces = ["keywords", "didsIn", "didsNotIn", "subjectsIn"];

export function listCondition(key, values = [], { label = filterLabels[key], placeholder, hint, required, handles }) {
  // A line that is left alone reads as what was stored. So a phrase keeps its comma, and an account that is shown by
  // its handle stays that account, whoever has the handle by now.
  const stored = new Map(values.map((value) => [withHandles(value, handles), value]));
  const control = textarea({ placeholder, required }, [...stored.keys()].join("\n"));
  const separator = mayHoldSpaces.includes(key) ? "," : /[\s,]+/;
  function read() {
    const typed = control.value.split("\n").flatMap((line) => (stored.has(line) ? line : line.split(separator)));
    return some(typed.map((value) => stored.get(value.trim()) ?? value.trim()).filter(Boolean));
  }
  return { key, control, read, element: field(label, control, hint) };
}

// Options are [value, label].
export function choiceCondition(key, values = [], options, { label = filterLabels[key], hint } = {}) {
  const boxes = options.map(([value]) => checkbox({ value, checked: values.includes(value) }));
  const control = h("fieldset.checks", h("legend", label), boxes.map((box, i) => check(options[i][1], box)), hint && h("small", hint));
  return { key, control, element: control, read: () => some(boxes.filter((box) => box.checked).map((box) => box.value)) };
}

// Collections are typed, or ticked in a list of known ones that follows the text.
export function collectionsCondition(values, options) {
  const condition = listCondition("collections", values, options);
  const { control } = condition;
  const boxes = known.map(([value]) => checkbox({ value, oninput: toggle }));

  function toggle({ target: box }) {
    const others = wordsOf(control).filter((collection) => collection !== box.value);
    control.value = (box.checked ? [...others, box.value] : others).join("\n");
  }
  control.oninput = () => {
    for (const box of boxes) box.checked = wordsOf(control).includes(box.value);
  };
  control.oninput();
  condition.element.append(h("details.more.known", h("summary", "Pick known ones"), h("div.checks", boxes.map((box, i) => check(known[i][1], box)))));
  return condition;
}

export function whereCondition(expression) {
  const control = textarea({ class: "code", placeholder: "!has(record.reply)" }, expression);
  const element = field(filterLabels.where, control, "A CEL expression over event and record.");
  return { key: "where", control, element, read: () => control.value.trim() || undefined };
}

export const readFilter = (conditions) => Object.fromEntries(conditions.map((condition) => [condition.key, condition.read()]));

// Names the controls as the API names the fields of the filter at that index.
export function nameControls(conditions, index) {
  for (const { key, control } of conditions) control.name = `filters[${index}].${key}`;
}
