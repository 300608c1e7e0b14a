// Edits what a subscription's requests hold, and how they are sent.

import { h } from "./dom.js";
import { check, checkbox, field, input, numberOf, select, textarea } from "./fields.js";

export const formatLabels = { events: "Events, as JSON", discord: "Discord messages", slack: "Slack messages", custom: "Custom" };

export const postsToChat = ({ format }) => format === "discord" || format === "slack";

export function contentEditor(subscription) {
  const format = select("format", [["", "Chosen by the URL"], ...Object.entries(formatLabels)], subscription.format);
  const body = textarea({ name: "body", class: "code", placeholder: '!has(record.text) ? null : {"text": record.text}' }, subscription.body);
  const custom = h("div", field("Body", body, "A CEL expression over event, record and context. It makes one request for each event; null skips the event."));
  const boxes = ["author", "links", "refs"].map((value) => checkbox({ value, checked: subscription.include?.includes(value) }));
  format.onchange = () => {
    custom.hidden = format.value !== "custom";
  };
  format.onchange();
  return {
    element: [
      h("div.pairs",
        field("Format", format, "A Discord or Slack URL gets chat messages, and any other gets events."),
        h("fieldset.checks", { name: "include" }, h("legend", "Context"), boxes.map((box) => check(box.value, box)))),
      custom,
    ],
    read: () => ({
      format: format.value || null,
      body: custom.hidden ? null : body.value.trim(),
      include: boxes.filter((box) => box.checked).map((box) => box.value),
    }),
  };
}

export function deliveryEditor(delivery = {}) {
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
