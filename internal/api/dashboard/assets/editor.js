// Creates and edits subscriptions.

import { showSecret } from "./actions.js";
import { call, subscriptionPath } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { check, checkbox, field, input, numberOf, section, select, textarea, timeOf } from "./fields.js";
import { filtersEditor } from "./filters.js";
import { localTime } from "./format.js";
import { refresh } from "./live.js";
import { contentEditor, deliveryEditor, postsToChat } from "./output.js";
import { toast } from "./parts.js";

export function create() {
  const form = subscriptionEditor({ filters: [{}] });
  ask({
    title: "New subscription", wide: true, body: form.element, verb: "Create",
    submit: () => call("POST", "subscriptions", { body: form.read() }),
    async done(created) {
      // A chat service checks no signature.
      if (postsToChat(created) && !created.alertUrl) toast("Subscription created.");
      else await showSecret("Subscription created", created.secret);
      location.hash = `#/subscriptions/${created.id}`;
    },
  });
}

export function edit(subscription) {
  const form = subscriptionEditor(subscription);
  const before = form.read();
  // Sending only what changed keeps a backfill from starting again, and others' edits from being undone.
  const changed = ([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]);
  ask({
    title: "Edit subscription", wide: true, body: form.element, verb: "Save",
    submit: () => call("PATCH", subscriptionPath(subscription.id), { body: Object.fromEntries(Object.entries(form.read()).filter(changed)) }),
    done() {
      toast("Saved.");
      refresh();
    },
  });
}

// Each editor is {element, read}, where read gives that part of a request's body.
function subscriptionEditor(subscription) {
  const url = input({ name: "url", inputmode: "url", required: true, placeholder: "https://bot.example/hook", value: subscription.url });
  const name = input({ name: "name", placeholder: "my-bot", value: subscription.name });
  const filters = filtersEditor(subscription.filters);
  const backfill = backfillEditor(subscription.backfill);
  const batch = batchEditor(subscription.batch);
  const headers = headersEditor(subscription.headers);
  const content = contentEditor(subscription);
  const delivery = deliveryEditor(subscription.delivery);
  const alertUrl = input({ name: "alertUrl", inputmode: "url", value: subscription.alertUrl });
  return {
    element: [
      h("div.pairs", field("Endpoint URL", url), field("Name (optional)", name)),
      filters.element,
      section("History", Boolean(subscription.backfill), backfill.element),
      section("Format and context", Boolean(subscription.body || subscription.include), content.element),
      section("Batching and headers", false, batch.element, headers.element),
      section("Delivery and alerts", false, delivery.element, field("Alert URL", alertUrl, "It is told when this subscription is in trouble. It may be Discord's or Slack's.")),
    ],
    read: () => ({
      url: url.value.trim(),
      name: name.value.trim() || null,
      filters: filters.read(),
      backfill: backfill.read(),
      batch: batch.read(),
      headers: headers.read(),
      ...content.read(),
      delivery: delivery.read(),
      alertUrl: alertUrl.value.trim() || null,
    }),
  };
}

function backfillEditor(backfill = {}) {
  const sources = [["", "None: live events only"], ["repos", "The accounts' repositories"], ["jetstream", "The Jetstream archive"]];
  const source = select("backfill", sources, backfill.source);
  const since = input({ name: "backfill.since", type: "datetime-local", step: 1, value: backfill.since && localTime(backfill.since) });
  const [afterSeq, beforeSeq] = ["afterSeq", "beforeSeq"].map((key) => input({ name: `backfill.${key}`, type: "number", value: backfill[key] }));
  const snapshot = checkbox({ checked: backfill.snapshot });
  const labels = checkbox({ name: "backfill.labels", checked: backfill.labels });
  const bounds = h("div.pairs", field("After sequence", afterSeq), field("Before sequence", beforeSeq));
  const options = h("div.stack", field("Since", since), bounds, check("Send past labels too", labels), check("Stop at the end of history", snapshot));
  source.onchange = () => {
    bounds.hidden = source.value !== "jetstream";
    options.hidden = !source.value;
  };
  source.onchange();

  function read() {
    if (!source.value) return null;
    const bound = (value) => (bounds.hidden ? null : value);
    return {
      source: source.value, snapshot: snapshot.checked, labels: labels.checked,
      since: timeOf(since), afterSeq: bound(numberOf(afterSeq)), beforeSeq: bound(numberOf(beforeSeq)),
    };
  }
  const hint = "Past records are sent first. Repositories need accounts, sets or exact collections in every filter. A change here starts history again.";
  return { element: [field("Backfill from", source, hint), options], read };
}

function batchEditor(batch = {}) {
  const limits = [["maxEvents", "Most events", 100], ["maxBytes", "Most bytes", 98304], ["maxWaitMs", "Longest wait (ms)", 0]]
    .map(([key, label, placeholder]) => ({ key, label, control: input({ name: `batch.${key}`, type: "number", placeholder, value: batch[key] }) }));
  return {
    element: h("div.triples", limits.map(({ label, control }) => field(label, control))),
    read: () => Object.fromEntries(limits.map(({ key, control }) => [key, numberOf(control)])),
  };
}

function headersEditor(headers = {}) {
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  const control = textarea({ name: "headers", class: "code", placeholder: "X-Api-Key: …" }, lines.join("\n"));

  function read() {
    // A stored header whose line is gone is removed, by a null.
    const entries = new Map(Object.keys(headers).map((name) => [name.toLowerCase(), [name, null]]));
    for (const line of control.value.split("\n").filter((line) => line.trim())) {
      const [, name, value] = line.match(/^\s*([^:]+?)\s*:\s*(.*?)\s*$/) ?? [];
      if (!name) throw new Error("headers: write each as Name: value, on a line of its own");
      entries.set(name.toLowerCase(), [name, value]);
    }
    return Object.fromEntries(entries.values());
  }
  return { element: field("Headers", control, "One per line. Values are never shown again; *** keeps a stored one."), read };
}
