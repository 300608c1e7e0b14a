// What can be done to a subscription, short of editing it.

import { attemptDetail, outcome } from "./activity.js";
import { call, subscriptionPath } from "./api.js";
import { ask, tell } from "./dialog.js";
import { h, render } from "./dom.js";
import { field, input, select, timeOf } from "./fields.js";
import { localTime, plural, sentence } from "./format.js";
import { refresh } from "./live.js";
import { maskURL } from "./mask.js";
import { button, toast } from "./parts.js";

const post = ({ id }, action, body) => call("POST", subscriptionPath(id, `/${action}`), { body });
const complain = (error) => toast(sentence(error.message), "bad");

function report(text, tone) {
  toast(text, tone);
  refresh();
}

export function pause(subscription) {
  post(subscription, "pause").then(() => report("Paused. Events will queue."), complain);
}

export function resume(subscription) {
  post(subscription, "resume").then(({ state }) => {
    if (state !== "active") report(`The subscription is still ${state}.`, "bad");
    else report(subscription.state === "active" ? "Retrying now." : "Resumed.");
  }, complain);
}

export async function test(subscription) {
  const result = h("div.detail", { role: "status" }, h("p.muted", `Sending a test to ${maskURL(subscription.url)}…`));
  tell("Test request", result);
  try {
    const attempt = await post(subscription, "test");
    const verdict = attempt.ok ? "The endpoint accepted the ping." : "The endpoint did not accept the ping.";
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
    body: [h("p", "hookd sends the events it has kept again, with the same event IDs."), field("Since", since, "In your time zone.")],
    verb: "Replay",
    submit: () => post(subscription, "replay", { since: timeOf(since) }),
    done: ({ queued }) => report(queued ? `${plural(queued, "event")} queued again.` : "There was nothing to replay since then."),
  });
}

export function redrive(subscription, pager) {
  post(subscription, "dead-letters/redrive").then(({ queued }) => {
    pager.rewind();
    report(`${plural(queued, "dead letter")} queued again.`);
  }, complain);
}

export function rotate(subscription) {
  const grace = select("graceSeconds", [[0, "Not at all"], [3600, "1 hour"], [86_400, "24 hours"], [604_800, "7 days"]], 86_400);
  ask({
    title: "Rotate the signing secret",
    body: [
      h("p", "Requests carry a signature from each secret for a while, so the endpoint can switch without missing one."),
      field("Keep signing with the old secret", grace),
    ],
    verb: "Rotate",
    submit: () => post(subscription, "rotate-secret", { graceSeconds: Number(grace.value) }),
    done: ({ secret }) => showSecret("New signing secret", secret),
  });
}

export function showSecret(title, secret) {
  const text = h("code", secret);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(secret);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected"; // a page on plain HTTP has no clipboard
    }
  });
  return tell(title,
    h("p", "Your endpoint checks each request's signature with this secret. ", h("strong", "It is shown only once.")),
    h("div.secret", text, copy));
}

export function remove({ id, name, stats }) {
  const backlog = stats.queued ? `, with ${plural(stats.queued, "queued event")}` : "";
  ask({
    title: "Delete this subscription?",
    body: h("p", h("strong", name ?? id), ` and its history will be deleted${backlog}. This cannot be undone.`),
    verb: "Delete",
    look: "danger",
    submit: () => call("DELETE", subscriptionPath(id)),
    done() {
      toast("Subscription deleted.");
      location.replace("#/");
    },
  });
}
