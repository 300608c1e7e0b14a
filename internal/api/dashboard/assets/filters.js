// Edits a list of filters.

import { h } from "./dom.js";
import { check, checkbox, field, section, textarea } from "./fields.js";
import { button } from "./parts.js";

export const filterLabels = {
  dids: "Accounts", collections: "Collections", subjects: "Subjects", keywords: "Keywords",
  didsIn: "Members of", didsNotIn: "Except members of", subjectsIn: "Pointing at members of",
  keywordFields: "Look for keywords in", domains: "Domains", langs: "Languages", embeds: "Embeds",
  operations: "Operations", kinds: "Kinds", labels: "Labels", labelers: "Labelers", where: "Condition",
};

// Each of these makes a part of a filter: {key, control, element, read}. An empty part reads as undefined.

function listPart(key, values = [], placeholder, hint) {
  const control = textarea({ placeholder }, values.join("\n"));
  const separator = ["keywords", "didsIn", "didsNotIn", "subjectsIn"].includes(key) ? "," : /[\s,]+/;
  const stored = new Set(values); // a stored phrase may hold a comma
  function read() {
    const lines = control.value.split("\n").flatMap((line) => (stored.has(line) ? line : line.split(separator)));
    return some(lines.map((value) => value.trim()).filter(Boolean));
  }
  return { key, control, read, element: field(filterLabels[key], control, hint) };
}

function choicePart(key, values = [], choices) {
  const boxes = choices.map((value) => checkbox({ value, checked: values.includes(value) }));
  const control = h("fieldset.checks", h("legend", filterLabels[key]), boxes.map((box) => check(box.value, box)));
  return { key, control, element: control, read: () => some(boxes.filter((box) => box.checked).map((box) => box.value)) };
}

function wherePart(expression) {
  const control = textarea({ class: "code", placeholder: "!has(record.reply)" }, expression);
  const element = field(filterLabels.where, control, "A CEL expression over event and record.");
  return { key: "where", control, element, read: () => control.value.trim() || undefined };
}

const some = (values) => (values.length ? values : undefined);

function filterEditor(filter, onremove) {
  const common = [
    listPart("dids", filter.dids, "alice.example", "Who wrote it: handles, DIDs or profile links."),
    listPart("collections", filter.collections, "app.bsky.feed.post", "Record types. app.bsky.graph.* works too."),
    listPart("subjects", filter.subjects, "bot.example", "Who or what it mentions, likes or follows."),
    listPart("keywords", filter.keywords, "open source, #atproto", "Words, phrases or tags in its text."),
  ];
  const rare = [
    listPart("didsIn", filter.didsIn, "follows:bot.example", "A list's or starter pack's link, follows:, blocks:, label:, collection: or set:."),
    listPart("didsNotIn", filter.didsNotIn, "blocks:bot.example", "Sets whose members are left out."),
    listPart("subjectsIn", filter.subjectsIn, "set:customers", "Sets whose members it mentions, likes or follows."),
    choicePart("keywordFields", filter.keywordFields, ["text", "alt", "card", "any"]),
    choicePart("embeds", filter.embeds, ["image", "video", "link", "quote"]),
    listPart("domains", filter.domains, "example.com", "Sites that it links to."),
    listPart("langs", filter.langs, "en, pt-BR", "Languages that it says it is in."),
    choicePart("operations", filter.operations, ["create", "update", "delete"]),
    choicePart("kinds", filter.kinds, ["commit", "identity", "account", "sync", "label", "member"]),
    listPart("labels", filter.labels, "spam", "Label values, or * for any."),
    listPart("labelers", filter.labelers, "The server's default", "Handles or DIDs, or self."),
  ];
  const where = wherePart(filter.where);
  const parts = [...common, ...rare, where];
  const legend = h("legend");
  const remove = button("Remove", onremove, "quiet");
  const pairs = (group) => h("div.pairs", group.map((part) => part.element));
  const element = h("fieldset.filter", legend, pairs(common),
    section("More conditions", [...rare, where].some((part) => part.read()), pairs(rare), where.element), remove);
  return {
    element,
    focus: () => common[0].control.focus(),
    // A field that has no control here is kept, since dropping it would widen the filter.
    read: () => ({ ...filter, ...Object.fromEntries(parts.map((part) => [part.key, part.read()])) }),
    place(index, total) {
      legend.textContent = `Filter ${index + 1}`;
      remove.hidden = total === 1;
      element.name = `filters[${index}]`;
      for (const { key, control } of parts) control.name = `filters[${index}].${key}`;
    },
  };
}

export function filtersEditor(filters) {
  const editors = [];
  const list = h("div.stack");
  const renumber = () => editors.forEach((editor, index) => editor.place(index, editors.length));

  function add(filter) {
    const editor = filterEditor(filter, () => {
      editors.splice(editors.indexOf(editor), 1);
      editor.element.remove();
      renumber();
      addButton.focus();
    });
    editors.push(editor);
    list.append(editor.element);
    renumber();
    return editor;
  }

  const addButton = button("Add a filter", () => add({}).focus());
  for (const filter of filters) add(filter);
  const rule = "An event is sent if it meets every filled field of any one filter. Separate values with commas or new lines.";
  return {
    element: h("div.stack", list, h("div.spread", h("small", rule), addButton)),
    read: () => editors.map((editor) => editor.read()),
  };
}
