// What the page calls the API's fields.

import { sentence } from "./format.js";

export const filterLabels = {
  dids: "Accounts", collections: "Collections", subjects: "Subjects", keywords: "Keywords",
  didsIn: "Members of", didsNotIn: "Except members of", subjectsIn: "Pointing at members of",
  keywordFields: "Look for keywords in", domains: "Domains", langs: "Languages", embeds: "Embeds",
  operations: "Operations", kinds: "Kinds", labels: "Labels", labelers: "Labelers", where: "Condition",
};

export const settingLabels = {
  name: "Name", url: "URL", filters: "Filters", format: "Format", body: "Body", include: "Context",
  backfill: "History", batch: "Batching", headers: "Headers", delivery: "Delivery", alertUrl: "Alert URL",
};

export const formatLabels = { events: "Events, as JSON", discord: "Discord messages", slack: "Slack messages", custom: "Custom" };

export const sourceLabels = { repos: "The accounts' repositories", jetstream: "The Jetstream archive" };

// Names a path such as filters[0].collections[1].
export function fieldLabel(path) {
  const [first, second] = path.split(/\[\d+\]\.?|\./);
  return (first === "filters" && filterLabels[second]) || settingLabels[first] || path;
}

// The API's advice is for someone who writes JSON. These say the same of the page's controls.
const advice = [
  [/\{?"kinds": \["commit"\]\}?/, "the kind “commit”"],
  [/"backfill": \{"labels": true\}, or --past-labels/, "“Send past labels”"],
  [/(?:"source": )?"(repos|jetstream)"/g, (_, source) => `“${sourceLabels[source]}”`],
  [/with PUT \/v1\/sets.*/, "on the Sets page"],
  [/, or PUT to replace that one/, ""],
  [/, or follow the new one with "acceptHandleChanges".*/, ""],
  [/leave it out, or set it to null,/, "leave it empty"],
  [/"(?:[^"\\]|\\.)*"|\b(dids|didsIn|didsNotIn|subjectsIn|keywordFields|langs|alertUrl)\b/g,
    (quoted, key) => (key ? `“${filterLabels[key] ?? settingLabels[key]}”` : quoted)],
];

export const inPageWords = (message) => sentence(advice.reduce((text, [pattern, words]) => text.replace(pattern, words), message));
