// Lists a subscription's attempts, events and dead letters.

import { h } from "./dom.js";
import { capital, count, duration, moment, plural } from "./format.js";
import { draw } from "./live.js";
import { badge, empty, facts, skeleton, when } from "./parts.js";

export const lists = [
  {
    slug: "attempts", field: "attempts", label: "Attempts", row: attemptRow, steps: ["Newer", "Older"],
    none: ["No requests yet", "Each request to the endpoint appears here with its answer. Send a test to make one."],
  },
  {
    slug: "events", field: "events", label: "Events", row: eventRow, steps: ["Newer", "Older"],
    none: ["No events yet", "Events that match the filters appear here as they are read."],
  },
  {
    slug: "dead-letters", field: "deadLetters", label: "Dead letters", row: deadLetterRow, steps: ["Previous", "Next"],
    none: ["No dead letters", "An event that the endpoint keeps refusing, while it accepts others, is set aside here."],
  },
];

export function activityView(list, pager) {
  if (!pager.items) return skeleton();
  const none = pager.onFirstPage ? list.none : ["Nothing more", "The rest are on earlier pages."];
  return [
    pager.items.length ? h("div.rows", { "data-key": list.slug }, pager.items.map(list.row)) : empty(...none),
    h("p.held", "This list holds still while a row is open."),
    pager.controls(...list.steps),
  ];
}

// A record can be a megabyte, so a row's detail is built only while it is open.
function row(key, { mark, title, text, time }, detail) {
  const open = document.querySelector(`details[open][data-key="${CSS.escape(key)}"]`);
  return h("details", { "data-key": key, ontoggle: draw },
    h("summary", mark, h("span.what", h("strong", title), text && h("span", text)), h("span.muted", when(time))),
    open && h("div.detail", detail()));
}

export const outcome = ({ ok, status }) => badge(ok ? "good" : "bad", status ?? "No answer");

function attemptRow(attempt) {
  const { webhookId, time, type, events, error, durationMs } = attempt;
  const title = type === "events" ? plural(events, "event") : capital(type);
  return row(webhookId + time, { mark: outcome(attempt), title, text: error ?? duration(durationMs), time }, () => attemptDetail(attempt));
}

export function attemptDetail({ webhookId, time, durationMs, status, error, response }) {
  return [
    facts(["Webhook ID", h("code", webhookId)], ["Sent", moment(time)], ["Took", duration(durationMs)], ["Error", error]),
    response ? block("Answer", response) : status && h("p.muted", "The answer had no body."),
  ];
}

function eventRow(event) {
  const [mark, title, text] = describe(event);
  return row(event.id, { mark: badge(event.kind === "gap" ? "warn" : "idle", mark), title, text, time: event.time }, () => eventDetail(event));
}

function deadLetterRow({ event, attempt }) {
  const [, title, text] = describe(event);
  return row(event.id + attempt.time, { mark: outcome(attempt), title, text, time: attempt.time }, () => [attemptDetail(attempt), eventDetail(event)]);
}

// Returns a word, a title and a line of text.
function describe({ kind, did, commit, identity, account, label, member, gap }) {
  switch (kind) {
    case "commit": {
      const { text, subject } = commit.record ?? {};
      // Anyone can put anything in a record.
      const gist = [text, subject, subject?.uri, did].find((value) => value && typeof value === "string");
      return [commit.operation, commit.collection, gist.slice(0, 300)];
    }
    case "identity":
      return [kind, identity.handle, did];
    case "account":
      return [kind, account.active ? "active" : (account.status ?? "inactive"), did];
    case "sync":
      return [kind, "repository reset", did];
    case "label":
      return [kind, label.neg ? `${label.val} removed` : label.val, label.uri];
    case "member":
      return [kind, member.active ? "joined" : "left", `${did} · ${member.set}`];
    case "gap":
      return [kind, gap.reason, gap.dropped ? `${count(gap.dropped)} dropped` : "Events may be missing"];
    default:
      return [kind, did];
  }
}

const tintedKeys = 2000; // an element for each key of a huge record would stall the page

function eventDetail(event) {
  const pieces = JSON.stringify(event, null, 2).split(/^( *"(?:[^"\\]|\\.)*":)/m); // keys are at the odd places
  const tinted = pieces.splice(0, 2 * tintedKeys).map((piece, i) => (i % 2 ? h("span.key", piece) : piece));
  return block("Event", tinted, pieces.join(""));
}

const block = (label, ...content) => h("figure", h("figcaption", label), h("pre", { tabindex: 0 }, content));
