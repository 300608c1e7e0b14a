// Edits where a subscription's requests go, and in what format.

import { choices, field, input, textarea } from "../fields.js";
import { addNote, clearNotes } from "../notes.js";

const destinations = {
  events: {
    title: "My own URL", description: "Signed JSON events", label: "Endpoint URL", placeholder: "https://bot.example/hook",
    hint: "hookd posts batches of events here.",
  },
  discord: {
    title: "Discord", description: "Messages in a channel", label: "Discord webhook URL", placeholder: "https://discord.com/api/webhooks/…",
    hint: "In Discord: Edit Channel, Integrations, Webhooks, Copy Webhook URL.", pattern: /^https:\/\/(\w+\.)?discord(app)?\.com\/api\/(v\d+\/)?webhooks\//i,
  },
  slack: {
    title: "Slack", description: "Messages in a channel", label: "Slack webhook URL", placeholder: "https://hooks.slack.com/services/…",
    hint: "In your Slack app's settings: Incoming Webhooks, Add New Webhook.", pattern: /^https:\/\/hooks\.slack(-gov)?\.com\/services\//i,
  },
  custom: {
    title: "Another service", description: "With a body that you write", label: "The service's URL", placeholder: "https://ntfy.sh",
    hint: "hookd makes one request for each event.",
  },
};

export const postsToChat = ({ format }) => format === "discord" || format === "slack";

// People leave the scheme out. A server on this machine seldom has a certificate.
function withScheme(typed) {
  const url = typed.trim();
  if (!url || /^[a-z]+:?\/\/|^https?:/i.test(url)) return url;
  return `${/^(localhost|127\.[\d.]+|\[::1\])([:/]|$)/i.test(url) ? "http" : "https"}://${url}`;
}

// The scheme is added in the field, where it can be seen and changed.
export function urlEditor(attributes) {
  const control = input({ inputmode: "url", ...attributes });
  const read = () => withScheme(control.value);
  control.onchange = () => {
    control.value = read();
  };
  return { control, read };
}

export function destinationEditor(subscription) {
  const options = Object.entries(destinations).map(([format, { title, description }]) => [format, title, description]);
  const format = choices("format", "Where should it go?", options, subscription.format ?? "events");
  const url = urlEditor({ name: "url", required: true, value: subscription.url });
  const urlField = field("URL", url.control, " ");
  const body = textarea({ name: "body", class: "code", placeholder: '!has(record.text) ? null : {"text": record.text}' }, subscription.body);
  const bodyField = field("Body", body, "A CEL expression over event, record and context. A map is sent as JSON, a string as text, and null skips the event.");

  function followFormat() {
    const { label, placeholder, hint } = destinations[format.value];
    urlField.querySelector("span").textContent = label;
    urlField.querySelector("small").textContent = hint;
    url.control.placeholder = placeholder;
    body.required = format.value === "custom";
    bodyField.hidden = !body.required;
  }
  format.element.oninput = followFormat;
  url.control.oninput = () => {
    const service = Object.keys(destinations).find((key) => destinations[key].pattern?.test(url.read()));
    if (service && format.value !== "custom") format.value = service;
    followFormat();
  };
  followFormat();

  // A channel's link is easily taken for its webhook's.
  function checkService() {
    const { title, pattern } = destinations[format.value];
    clearNotes(urlField);
    if (!pattern || !url.read() || pattern.test(url.read())) return;
    addNote(url.control.form, "warn", { field: "url", message: `This does not look like a ${title} webhook's URL` });
  }
  format.element.onchange = urlField.onchange = checkService;

  return {
    element: [format.element, urlField, bodyField],
    read: () => ({ url: url.read(), format: format.value, body: bodyField.hidden ? null : body.value.trim() }),
  };
}
