// What can be done to a subscription's deliveries. Each says what will follow, or what did.

import { href } from "../address.js";
import { call, subscriptionPath, unlessMissing } from "../api.js";
import { ask, tell } from "../dialog.js";
import { h, render } from "../dom.js";
import { field, input, timeOf } from "../fields.js";
import { localTime, plural, sentence } from "../format.js";
import { refresh } from "../live.js";
import { maskURL } from "../mask.js";
import { complain, toast } from "../parts.js";
import { attemptDetail, outcome } from "./activity.js";

export const post = ({ id }, action, body) => call("POST", subscriptionPath(id, `/${action}`), { body });

function report(text, tone) {
  toast(text, tone);
  refresh();
}

export function pause(subscription) {
  post(subscription, "pause").then(() => report("Paused. Events will queue."), complain);
}

export function resume(subscription) {
  post(subscription, "resume").then(({ state, stats }) => {
    if (state !== "active" && state !== "done") report(`The subscription is still ${state}.`, "bad");
    else if (state === subscription.state) report("Retrying now.");
    else report(stats.queued ? `Resumed, with ${plural(stats.queued, "queued event")} to send.` : "Resumed.");
  }, complain);
}

export async function test(subscription) {
  const result = h("div.detail", { role: "status" }, h("p.muted", `Sending a test to ${maskURL(subscription.url)}…`));
  tell("Test request", result);
  try {
    const attempt = await post(subscription, "test");
    const verdict = attempt.ok ? "The endpoint accepted the test." : "The endpoint did not accept the test.";
    render(result, h("div.named", outcome(attempt), h("strong", verdict)), attemptDetail(attempt));
    refresh();
  } catch (error) {
    render(result, h("p.problem", sentence(error.message)));
  }
}

export function replay(subscription) {
  const since = input({ name: "since", type: "datetime-local", step: 1, required: true, value: localTime(Date.now() - 3_600_000) });
  ask({
    title: "Replay events",
    body: [
      h("p", "hookd sends the events that it has kept again, once each and with the same IDs. Newer events wait behind them."),
      subscription.stats.dead > 0 && h("p", "Dead letters from that time are sent too, and are no longer dead unless they are refused again."),
      field("Since", since, "In your time zone."),
    ],
    verb: "Replay",
    submit: () => post(subscription, "replay", { since: timeOf(since) }),
    done: ({ queued }) => report(queued ? `${plural(queued, "event")} queued again.` : "There was nothing to replay since then."),
  });
}

export function redrive(subscription) {
  post(subscription, "dead-letters/redrive").then(({ queued }) => report(`${plural(queued, "dead letter")} queued again.`), complain);
}

export function purge(subscription) {
  ask({
    title: "Drop the backlog?",
    body: h("p", `All that is queued, ${plural(subscription.stats.queued, "event")} at the last count, will not be sent. The endpoint gets one gap event that says so.`),
    verb: "Drop",
    look: "danger",
    submit: () => post(subscription, "purge"),
    done: ({ dropped }) => report(`${plural(dropped, "event")} dropped.`),
  });
}

export function remove({ id, name, stats }) {
  const backlog = stats.queued ? `, with ${plural(stats.queued, "queued event")}` : "";
  ask({
    title: "Delete this subscription?",
    body: h("p", h("strong", name ?? id), ` and its history will be deleted${backlog}. This cannot be undone.`),
    verb: "Delete",
    look: "danger",
    submit: () => call("DELETE", subscriptionPath(id)).catch(unlessMissing),
    done() {
      toast("Subscription deleted.");
      location.replace(href());
    },
  });
}
