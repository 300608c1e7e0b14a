// Edits the settings that most subscriptions leave alone. Each editor is {element, read}, where read gives its part of a request.

import { h } from "../dom.js";
import { check, checkbox, field, input, numberOf, section, select, textarea, timeOf } from "../fields.js";
import { localTime } from "../format.js";
import { sourceLabels } from "../labels.js";
import { choiceCondition } from "./conditions.js";
import { urlEditor } from "./destination.js";

export function settingsEditor(subscription) {
  const backfill = backfillEditor(subscription.backfill);
  const include = includeEditor(subscription.include);
  const batch = batchEditor(subscription.batch);
  const headers = headersEditor(subscription.headers);
  const delivery = deliveryEditor(subscription.delivery);
  const alertUrl = urlEditor({ name: "alertUrl", value: subscription.alertUrl });
  return {
    element: [
      section("History", Boolean(subscription.backfill), backfill.element),
      section("Context", Boolean(subscription.include), include.element),
      section("Alerts", Boolean(subscription.alertUrl), field("Alert URL", alertUrl.control, "It is told when this subscription is in trouble. It may be Discord's or Slack's.")),
      section("Batching and headers", false, batch.element, headers.element),
      section("Delivery", false, delivery.element),
    ],
    readInclude: include.read,
    read: () => ({
      backfill: backfill.read(),
      include: include.read(),
      alertUrl: alertUrl.read() || null,
      batch: batch.read(),
      headers: headers.read(),
      delivery: delivery.read(),
    }),
  };
}

function includeEditor(include) {
  const parts = [["author", "The author's profile"], ["links", "Links to the post and its pictures"], ["refs", "What it answers, quotes or likes"]];
  const { element, read } = choiceCondition("include", include, parts, { label: "Add to each event", hint: "Discord and Slack messages have all of this anyway." });
  element.name = "include";
  return { element, read: () => read() ?? [] };
}

function backfillEditor(backfill = {}) {
  const source = select({ name: "backfill" }, [["", "Nowhere: live events only"], ...Object.entries(sourceLabels)], backfill.source);
  const since = input({ name: "backfill.since", type: "datetime-local", step: 1, value: backfill.since && localTime(backfill.since) });
  const [afterSeq, beforeSeq] = ["afterSeq", "beforeSeq"].map((key) => input({ name: `backfill.${key}`, type: "number", value: backfill[key] }));
  const snapshot = checkbox({ checked: backfill.snapshot });
  const labels = checkbox({ name: "backfill.labels", checked: backfill.labels });
  const bounds = h("div.pairs", field("After sequence", afterSeq), field("Before sequence", beforeSeq));
  const options = h("div.stack", field("Since", since), bounds, check("Stop at the end of history", snapshot));
  source.onchange = labels.onchange = () => {
    bounds.hidden = source.value !== "jetstream";
    options.hidden = !source.value && !labels.checked;
  };
  source.onchange();

  function read() {
    if (options.hidden) return null;
    const bound = (value) => (bounds.hidden ? null : value);
    return {
      source: source.value || null, snapshot: snapshot.checked, labels: labels.checked,
      since: timeOf(since), afterSeq: bound(numberOf(afterSeq)), beforeSeq: bound(numberOf(beforeSeq)),
    };
  }
  const hint = "Past records are sent first. Repositories need accounts, sets or exact collections in every filter.";
  return { element: [field("Backfill from", source, hint), h("fieldset.checks", check("Send past labels", labels)), options], read };
}

function deliveryEditor(delivery = {}) {
  const numbers = [["concurrency", "Requests at a time", 1, 1], ["timeoutMs", "Timeout (ms)", 15000, 1], ["maxRequestsPerSecond", "Most requests a second", "No limit", "any"]]
    .map(([key, label, placeholder, step]) => ({ key, label, control: input({ name: `delivery.${key}`, type: "number", placeholder, step, value: delivery[key] }) }));
  const statuses = input({ name: "delivery.successStatuses", placeholder: "302", value: delivery.successStatuses?.join(", ") });

  function read() {
    if (/[^\d\s,]/.test(statuses.value)) throw new Error("delivery.successStatuses: write numbers, such as 302, 404");
    return {
      ...Object.fromEntries(numbers.map(({ key, control }) => [key, numberOf(control)])),
      successStatuses: statuses.value.match(/\d+/g)?.map(Number) ?? null,
    };
  }
  return {
    element: [
      h("div.triples", numbers.map(({ label, control }) => field(label, control))),
      field("Success statuses", statuses, "These mean that a request was accepted, besides 2xx."),
    ],
    read,
  };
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
