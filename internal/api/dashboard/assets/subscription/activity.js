// Lists a subscription's attempts, events and dead letters.

import { call, subscriptionPath } from "../api.js";
import { h } from "../dom.js";
import { capital, count, duration, moment, plural, sentence } from "../format.js";
import { draw } from "../live.js";
import { badge, block, empty, facts, skeleton } from "../parts.js";
import { describe, eventDetail, eventRow, row } from "./events.js";

const shownEvents = 20; // of a request's up to 1,000

export const lists = [
  {
    slug: "attempts", field: "attempts", label: "Attempts", row: attemptRow, steps: ["Newer", "Older"],
    none: ["No requests yet", "Each request to the endpoint appears here with its answer. Send a test to make one."],
  },
  {
    slug: "events", field: "events", label: "Events", row: (event, { handles }) => eventRow(event, handles), steps: ["Newer", "Older"],
    none: ["No events yet", "Events that match the filters appear here as they are read."],
  },
  {
    slug: "dead-letters", field: "deadLetters", label: "Dead letters", row: deadLetterRow, steps: ["Previous", "Next"],
    none: ["No dead letters", "An event that the endpoint keeps refusing, while it accepts others, is set aside here."],
  },
];

export function activityView(list, pager, subscription) {
  if (!pager.items) return skeleton();
  const shown = { ...subscription, handles: { ...subscription.handles, ...pager.answer.handles } };
  const none = pager.onFirstPage ? list.none : ["Nothing more", "The rest are on earlier pages."];
  return [
    pager.items.length ? h("div.rows", { "data-key": list.slug }, pager.items.map((item) => list.row(item, shown))) : empty(...none),
    h("p.held", "This list holds still while a row is open."),
    pager.controls(...list.steps),
  ];
}

export const outcome = ({ ok, status }) => badge(ok ? "good" : "bad", status ?? "No answer");

// By an open attempt: {events} or {error} once they have been asked for, and {} meanwhile.
const sent = new WeakMap();

function attemptRow(attempt, subscription) {
  const { webhookId, time, type, events, error, durationMs } = attempt;
  const title = type === "events" ? plural(events, "event") : capital(type);
  const key = webhookId + time;
  return row(key, { mark: outcome(attempt), title, text: error ?? duration(durationMs), time },
    () => [attemptDetail(attempt), attempt.eventIds && sentView(attempt, subscription, key)]);
}

function sentView(attempt, { id, format }, key) {
  const ids = attempt.eventIds.slice(0, shownEvents);
  if (!sent.has(attempt)) {
    sent.set(attempt, {});
    call("GET", subscriptionPath(id, `/events?${new URLSearchParams({ ids })}`))
      .then((answer) => sent.set(attempt, answer), (error) => sent.set(attempt, { error }))
      .then(draw);
  }
  const { events, handles, error } = sent.get(attempt);
  if (error) return h("p.problem", sentence(error.message));
  if (!events) return skeleton();
  const inOrder = events.toSorted((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
  const unshown = attempt.events - events.length;
  return h("figure",
    h("figcaption", format === "events" ? "What was sent" : "What the request was made from"),
    events.length > 0 && h("div.rows.boxed", inOrder.map((event) => eventRow(event, handles, key))),
    unshown > 0 && h("small", events.length ? `${count(unshown)} more are not shown.` : "These events are no longer kept."));
}

export function attemptDetail({ webhookId, time, durationMs, status, error, response }) {
  return [
    facts(["Webhook ID", h("code", webhookId)], ["Sent", moment(time)], ["Took", duration(durationMs)], ["Error", error]),
    response ? block("Answer", response) : status && h("p.muted", "The answer had no body."),
  ];
}

function deadLetterRow({ event, attempt }, { handles }) {
  return row(event.id + attempt.time, { mark: outcome(attempt), ...describe(event, handles), time: attempt.time }, () => [attemptDetail(attempt), eventDetail(event)]);
}
