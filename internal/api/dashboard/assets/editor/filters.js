// Edits a list of filters, with every field that they can have.

import { h } from "../dom.js";
import { section } from "../fields.js";
import { button } from "../parts.js";
import { choiceCondition, collectionsCondition, listCondition, nameControls, readFilter, whereCondition } from "./conditions.js";

function filterEditor(filter, handles, onremove) {
  const words = (key, placeholder, hint) => listCondition(key, filter[key], { placeholder, hint });
  const accounts = (key, placeholder, hint) => listCondition(key, filter[key], { placeholder, hint, handles });
  const anyOf = (key, ...values) => choiceCondition(key, filter[key], values.map((value) => [value, value]));
  const common = [
    accounts("dids", "alice.example", "Who wrote it: handles, DIDs or profile links."),
    accounts("subjects", "bot.example", "Who or what it mentions, likes or follows."),
    collectionsCondition(filter.collections, { placeholder: "app.bsky.feed.post", hint: "Record types. app.bsky.graph.* works too." }),
    words("keywords", "open source, #atproto", "Words, phrases or tags in its text."),
  ];
  const rare = [
    accounts("didsIn", "follows:bot.example", "A list's or starter pack's link, follows:, blocks:, label:, collection: or set:."),
    accounts("didsNotIn", "blocks:bot.example", "Sets whose members are left out."),
    accounts("subjectsIn", "set:customers", "Sets whose members it mentions, likes or follows."),
    words("domains", "example.com", "Sites that it links to."),
    anyOf("keywordFields", "text", "alt", "card", "any"),
    anyOf("embeds", "image", "video", "link", "quote"),
    anyOf("operations", "create", "update", "delete"),
    anyOf("kinds", "commit", "identity", "account", "sync", "label", "member"),
    words("labels", "spam", "Label values, or * for any."),
    accounts("labelers", "The server's default", "Handles or DIDs, or self."),
    words("langs", "en, pt-BR", "Languages that it says it is in."),
    whereCondition(filter.where),
  ];
  const conditions = [...common, ...rare];
  const legend = h("legend");
  const remove = button("Remove", onremove, "quiet");
  const pairs = (group) => h("div.pairs", group.map((condition) => condition.element));
  const element = h("fieldset.filter", legend, pairs(common), section("More conditions", rare.some((condition) => condition.read()), pairs(rare)), remove);
  return {
    element,
    focus: () => common[0].control.focus(),
    // A field that has no control here is kept, since dropping it would widen the filter.
    read: () => ({ ...filter, ...readFilter(conditions) }),
    place(index, total) {
      legend.textContent = `Filter ${index + 1}`;
      remove.hidden = total === 1;
      element.name = `filters[${index}]`;
      nameControls(conditions, index);
    },
  };
}

export function filtersEditor(filters, handles) {
  const editors = [];
  const list = h("div.stack");
  const renumber = () => editors.forEach((editor, index) => editor.place(index, editors.length));

  function add(filter) {
    const editor = filterEditor(filter, handles, () => {
      editors.splice(editors.indexOf(editor), 1);
      editor.element.remove();
      renumber();
      addButton.focus();
      list.dispatchEvent(new Event("input", { bubbles: true }));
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
    element: h("div.stack", list, h("div.filter-rule", h("small", rule), addButton)),
    isFilled: () => editors.some((editor) => Object.values(editor.read()).some(Boolean)),
    read: () => editors.map((editor) => editor.read()),
  };
}
