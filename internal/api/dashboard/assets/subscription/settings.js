// Shows how a subscription is set up.

import { h } from "../dom.js";
import { bytes, count, duration, moment, plural, until, withHandles } from "../format.js";
import { filterLabels, formatLabels } from "../labels.js";
import { maskURL } from "../mask.js";
import { card, facts, when } from "../parts.js";

const shownValues = 8; // of up to 10,000; the editor has them all

function chips(values, handles) {
  return h("span.chips",
    values.slice(0, shownValues).map((value) => h("code", { title: value }, withHandles(value, handles))),
    values.length > shownValues && h("span.muted", `and ${count(values.length - shownValues)} more`));
}

export function filtersCard({ filters, handles, stats }) {
  const filterView = (filter) => facts(...Object.entries(filter).map(([key, values]) => [filterLabels[key], key === "where" ? chips([values]) : chips(values, handles)]));
  return card("Filters", h("span.muted", stats.lastMatch ? ["matched ", when(stats.lastMatch)] : "no match yet"),
    h("div.padded.stacked",
      filters.map((filter, i) => [i > 0 && h("div.or", "or"), filterView(filter)]),
      stats.whereErrors > 0 && h("p.problem", `The condition failed on ${plural(stats.whereErrors, "event")}, which did not match.`)));
}

export function settingsCard(subscription, ...actions) {
  const { id, owner, handles, createdAt, batch, headers, backfill, format, body, include, delivery, alertUrl, oldSecretUntil, stats } = subscription;
  return card("Details", null,
    h("div.padded",
      facts(
        ["ID", h("code", id)],
        ["Owner", h("code", { title: owner }, withHandles(owner, handles))],
        ["Created", moment(createdAt)],
        ["Format", formatLabels[format]],
        ["Body", body && chips([body])],
        ["Context", include?.join(", ")],
        ["Requests at a time", count(delivery.concurrency)],
        ["Timeout", duration(delivery.timeoutMs)],
        ["Most requests a second", delivery.maxRequestsPerSecond && String(delivery.maxRequestsPerSecond)],
        ["Success", delivery.successStatuses && ["2xx", ...delivery.successStatuses].join(", ")],
        ["Alert URL", alertUrl ? h("code", maskURL(alertUrl)) : "None"],
        ["Old secret", oldSecretUntil && `Stops signing ${until(oldSecretUntil)}`],
        ["Batch", `${plural(batch.maxEvents, "event")} or ${bytes(batch.maxBytes)}`],
        ["Batch wait", batch.maxWaitMs ? duration(batch.maxWaitMs) : "None"],
        ["Headers", headers && Object.keys(headers).join(", ")],
        ["Past labels", backfill?.labels && "Sent"],
        ["Last error", stats.lastError && [stats.lastError, stats.lastErrorAt && [", ", when(stats.lastErrorAt)]]]),
      h("div.actions", actions)));
}
