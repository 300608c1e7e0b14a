// Keeps an editor that has unsaved work, so that it is there again after Back or a stray click.

const drafts = new Map(); // by a key that says what is being edited

export const findDraft = (key) => drafts.get(key);
export const keepDraft = (key, editor) => drafts.set(key, editor);
export const forgetDraft = (key) => drafts.delete(key);
export const forgetDrafts = () => drafts.clear();

// Drafts may hold secrets, so they are in memory alone, and the browser asks before it drops them.
addEventListener("beforeunload", (event) => {
  if (drafts.size) event.preventDefault();
});
