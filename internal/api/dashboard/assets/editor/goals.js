// Makes a new subscription's filters from what its owner wants. Each goal asks for just what it needs.

import { h } from "../dom.js";
import { choices } from "../fields.js";
import { button } from "../parts.js";
import { ownName } from "../session.js";
import { pointingAtAnAccount, posts, writtenByAnAccount } from "./collections.js";
import { choiceCondition, collectionsCondition, listCondition, nameControls, readFilter } from "./conditions.js";
import { filtersEditor } from "./filters.js";

const accountHint = "Handles or profile links, separated by commas.";

const records = (options) => choiceCondition("collections", [posts], options, { label: "What to send", hint: "With none ticked, records of every kind." });
const narrowedTo = (label) => listCondition("dids", [], { label: `${label} (optional)`, placeholder: "Anyone", hint: accountHint });
const required = (key, label, placeholder, hint, values) => listCondition(key, values, { label, placeholder, hint, required: true });

// A goal's first condition is the one that it needs.
const goals = [
  {
    key: "account", title: "An account", description: "What it posts, likes or follows",
    conditions: () => [required("dids", "Accounts", "alice.example", accountHint), records(writtenByAnAccount)],
  },
  {
    key: "list", title: "A list", description: "What its members post",
    conditions: () => [
      required("didsIn", "List or starter pack", "https://bsky.app/profile/…/lists/…", "Its link. follows:HANDLE is everyone whom that account follows, and set:NAME is one of your sets."),
      records(writtenByAnAccount),
    ],
  },
  {
    key: "mentions", title: "Mentions", description: "Replies, likes and new followers",
    conditions: () => [required("subjects", "Account or post", "bot.example", "A handle, or the link of a profile or a post.", ownName() && [ownName()]), records(pointingAtAnAccount)],
  },
  {
    key: "hashtag", title: "A hashtag", description: "Posts with a tag or a word", fixed: { collections: [posts] },
    conditions: () => [required("keywords", "Hashtags or words", "#caturday", "Separated by commas. Without #, it is looked for as a word or a phrase."), narrowedTo("Only from")],
  },
  {
    key: "labels", title: "Labels", description: "What a labeler decides",
    conditions: () => [
      required("labels", "Label values", "spam", "Separated by commas, or * for any."),
      listCondition("labelers", [], { label: "Labeler (optional)", placeholder: "The server's default", hint: "Its handle or profile link." }),
      narrowedTo("Only about"),
    ],
  },
  {
    key: "lexicon", title: "My lexicon", description: "Records of any app",
    conditions: () => [collectionsCondition([], { required: true, placeholder: "com.example.note", hint: "Record types. com.example.* is all below that name." }), narrowedTo("Only from")],
  },
];

const anything = "anything";

function goalEditor({ conditions: make, fixed }, addConditions) {
  const conditions = make();
  nameControls(conditions, 0);
  return {
    element: h("fieldset.goal", { name: "filters[0]" }, conditions.map((condition) => condition.element), button("Add more conditions", addConditions, "inline")),
    isFilled: () => Boolean(conditions[0].read()),
    read: () => [{ ...fixed, ...readFilter(conditions) }],
  };
}

export function goalsEditor() {
  const options = [...goals.map(({ key, title, description }) => [key, title, description]), [anything, "Something else", "Any mix of conditions"]];
  const choice = choices("goal", "What do you want to hear about?", options, goals[0].key);
  // Each goal keeps what was typed into it, for a reader who comes back to it.
  const editors = new Map(goals.map((goal) => [goal.key, goalEditor(goal, addConditions)]));
  editors.set(anything, filtersEditor([{}]));
  const current = () => editors.get(choice.value);
  const panel = h("div", current().element);
  choice.element.oninput = () => panel.replaceChildren(current().element);

  function addConditions() {
    editors.set(anything, filtersEditor(current().read()));
    choice.value = anything;
    choice.element.dispatchEvent(new Event("input", { bubbles: true }));
    panel.querySelector("textarea").focus();
  }

  return { element: [choice.element, panel], isFilled: () => current().isFilled(), read: () => current().read() };
}
