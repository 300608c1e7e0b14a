// What creating and editing share: the form, its preview beside it, and the care of unsaved work.

import { ask } from "../dialog.js";
import { h, keep } from "../dom.js";
import { field, input } from "../fields.js";
import { actionForm } from "../form.js";
import { draw } from "../live.js";
import { addNote, clearNotes } from "../notes.js";
import { notice } from "../parts.js";
import { destinationEditor } from "./destination.js";
import { findDraft, forgetDraft, keepDraft } from "./drafts.js";
import { Preview } from "./preview.js";
import { settingsEditor } from "./settings.js";

// exit is where Cancel leads. submit gets what the form says, and done gets submit's result and returns where to go.
// effects is an element that says what saving will do.
export function subscriptionEditor({ key, subscription, filters, effects, verb, exit, submit, done, suggestName = () => "my-bot" }) {
  const destination = destinationEditor(subscription);
  const settings = settingsEditor(subscription);
  const name = input({ name: "name", value: subscription.name });
  const read = () => ({ name: name.value.trim() || null, filters: filters.read(), ...destination.read(), ...settings.read() });
  let resumed = false;
  let checked; // what showNotes last showed, until the form is changed

  const form = actionForm({
    body: [
      h("section.card.step", filters.element),
      h("section.card.step", destination.element),
      h("section.card.step", field("Name (optional)", name, "It finds this subscription in the list and on the command line."), settings.element),
      effects,
    ],
    verb,
    submit: () => submit(read()),
    done: (result) => leaveFor(done(result)),
    cancel,
  });
  form.classList.add("editor");

  const preview = new Preview(() => {
    const { format, body } = destination.read();
    if (!filters.isFilled()) return undefined;
    // Filters can be previewed before a custom body is written.
    return { filters: filters.read(), include: settings.readInclude(), ...(body !== "" && { format, body: body ?? undefined }) };
  }, showNotes);

  // A check's notes replace the last check's. Those of a refused save, on other fields, stay.
  // The same notes are not shown anew, which a screen reader would read out again.
  function showNotes(tone, notes) {
    const said = JSON.stringify([tone, notes]);
    if (said === checked?.said) return checked.fieldless;
    for (const part of form.querySelectorAll('[name^="filters"], [name="body"]')) clearNotes(part.closest(".field") ?? part);
    checked = { said, fieldless: notes.filter((note) => !addNote(form, tone, note)) };
    return checked.fieldless;
  }

  // A check knows nothing of the URL.
  for (const warning of subscription.warnings ?? []) if (warning.field === "format") addNote(form, "warn", warning);

  function follow() {
    name.placeholder = suggestName(filters.read());
    preview.follow();
  }

  form.addEventListener("input", () => {
    keepDraft(key, editor);
    checked = undefined;
    follow();
    draw();
  });

  function leaveFor(address) {
    forgetDraft(key);
    if (form.isConnected) location.replace(address); // Else the reader has moved on during the save.
  }

  function cancel() {
    if (!findDraft(key)) return leaveFor(exit);
    ask({ title: "Discard what you typed?", body: h("p", "It has not been saved."), verb: "Discard", look: "danger", cancelLabel: "Keep editing", submit() {}, done: () => leaveFor(exit) });
  }

  const editor = {
    read,
    enter() {
      resumed = Boolean(findDraft(key));
      follow();
    },
    leave: () => preview.stop(),
    view: () => [
      resumed && notice("info", "This is as you left it", "It has not been saved. Cancel discards it."),
      h("div.editing", keep(form), preview.view()),
    ],
  };
  return editor;
}
