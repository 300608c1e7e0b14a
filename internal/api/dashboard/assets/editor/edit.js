// The page that changes a subscription.

import { call, subscriptionPath, unlessMissing } from "../api.js";
import { h, render } from "../dom.js";
import { plural } from "../format.js";
import { settingLabels } from "../labels.js";
import { backLink, button, empty, notice, skeleton, toast } from "../parts.js";
import { purge } from "../subscription/actions.js";
import { subscriptionHref } from "../subscription/page.js";
import { findDraft } from "./drafts.js";
import { subscriptionEditor } from "./editor.js";
import { filtersEditor } from "./filters.js";

const differing = (a, b, keys) => keys.filter((key) => JSON.stringify(a[key]) !== JSON.stringify(b[key]));

export function editPage(reference) {
  let latest, missing, editor;

  async function load(signal) {
    const found = await call("GET", subscriptionPath(latest?.id ?? reference), { signal }).catch(unlessMissing);
    missing = !found;
    latest = found ?? latest;
    if (!found || editor) return;
    editor = findDraft(found.id) ?? changeEditor(found);
    editor.enter();
  }

  const title = () => `Edit ${latest?.name ?? reference}`;

  function view() {
    const back = backLink("Back", subscriptionHref(latest?.id ?? reference));
    if (!editor) return [back, h("div.card", missing ? empty("No such subscription", "It was deleted, or it belongs to someone else.") : skeleton())];
    editor.tellEffects(latest);
    return [back, h("div.heading", h("h1", title())), missing && notice("bad", "This subscription has been deleted", "It can no longer be saved."), editor.view()];
  }

  return { title, load, view, leave: () => editor?.leave() };
}

function changeEditor(opened) {
  const { id } = opened;
  const effects = h("div.stack.effects");
  const filters = filtersEditor(opened.filters, opened.handles);
  const editor = subscriptionEditor({
    key: id, subscription: opened, effects, verb: "Save", exit: subscriptionHref(id),
    filters: { ...filters, element: [h("h2", "What to send"), filters.element] },
    submit: save,
    done() {
      toast("Saved.");
      return subscriptionHref(id);
    },
  });
  const before = editor.read();
  const changedKeys = (settings) => differing(settings, before, Object.keys(settings));
  let known = opened; // the newest version whose changes the reader has been told of

  // Sending only what changed keeps a backfill from starting again, and leaves others' changes to other settings alone.
  async function save(settings) {
    const mine = changedKeys(settings);
    const body = Object.fromEntries(mine.map((key) => [key, settings[key]]));
    const patch = () => call("PATCH", subscriptionPath(id), { body, headers: { "If-Match": known.etag } });
    try {
      return await patch();
    } catch (error) {
      if (error.status !== 412) throw error;
    }
    const latest = await call("GET", subscriptionPath(id));
    const contested = differing(latest, known, mine).map((key) => `“${settingLabels[key]}”`);
    known = latest;
    if (!contested.length) return patch();
    throw new Error(`Not saved, because ${new Intl.ListFormat("en").format(contested)} changed after you opened this page. Save again to overwrite that, or cancel to keep it.`);
  }

  function tellEffects(latest) {
    let settings;
    try {
      settings = editor.read();
    } catch {
      return; // A field is half typed. Saving says which.
    }
    render(effects, effectsOf(changedKeys(settings), settings, latest));
  }

  return Object.assign(editor, { tellEffects });
}

function effectsOf(changed, settings, subscription) {
  const { queued } = subscription.stats;
  const backlog = (title) => notice("warn", title, `That is ${plural(queued, "event")} at present.`, button("Drop the backlog", () => purge(subscription)));
  return [
    queued > 0 && (changed.includes("url") ? backlog("The new URL will be sent the backlog") : changed.includes("filters") && backlog("What the old filters queued will still be sent")),
    changed.includes("url") && subscription.state === "disabled" && notice("info", "Delivery will start again", "It was the old URL that was disabled."),
    changed.includes("url") && subscription.headers && !changed.includes("headers") && notice("info", "The new URL will be sent the stored headers", Object.keys(subscription.headers).join(", ")),
    changed.includes("backfill") && settings.backfill && notice("info", "History will be sent from its start", "Records that were delivered before may come again."),
    changed.includes("backfill") && !settings.backfill && subscription.stats.backfill?.state === "running" && notice("info", "The backfill will stop", "Live events go on."),
  ];
}
