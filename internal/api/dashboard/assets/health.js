// Says how a subscription is doing, and what to do about it.

import { h } from "./dom.js";
import { age, capital, count, plural, sentence, until } from "./format.js";
import { badge, button, card, facts, notice, when } from "./parts.js";

const stateTones = { active: "good", paused: "idle", disabled: "bad", unconfirmed: "warn", done: "info" };

// A last error outlives the trouble, so it counts only until the next success.
function failing({ state, stats }) {
  if (state !== "active") return false;
  return stats.breaker !== "closed" || (stats.queued > 0 && new Date(stats.lastErrorAt) > new Date(stats.lastSuccess ?? 0));
}

export function stateBadge(subscription) {
  const { state, stats } = subscription;
  if (failing(subscription)) return stats.breaker === "closed" ? badge("warn", "Retrying") : badge("bad", "Breaker open");
  if (state === "active" && stats.backfill?.state === "running") return badge("info", "Backfilling");
  return badge(stateTones[state], capital(state));
}

export function diagnosis(subscription, resume) {
  const { state, stateReason, stats } = subscription;
  const explain = (cause, advice) => (cause ? `${sentence(cause)} ${advice}` : advice);
  if (failing(subscription)) {
    const next = stats.nextAttempt ? `The next attempt is ${until(stats.nextAttempt)}.` : "hookd keeps retrying.";
    return notice("warn", "The endpoint is failing", explain(stats.lastError, next), button("Retry now", resume));
  }
  switch (state) {
    case "paused":
      return notice("idle", "Delivery is paused", "Matching events queue until you resume.");
    case "disabled":
      return notice("bad", "Delivery is disabled", explain(stateReason, "Fix the endpoint, then resume."));
    case "unconfirmed":
      return notice("warn", "The endpoint has not confirmed", sentence(stateReason ?? "Resume sends a new challenge"));
    case "done":
      return notice("info", "The snapshot is complete", "No live events follow it.");
  }
  const unready = stats.sets?.find((set) => set.state !== "ready");
  if (unready?.state === "loading") return notice("info", "A set is loading", `Filters that name ${unready.set} match nothing until it is ready.`);
  if (unready) return notice("warn", "A set could not be loaded", explain(unready.error, "hookd keeps trying."));
}

export function statsView({ stats }) {
  const tile = (label, value, ...note) => h("div", h("dt", label), h("dd", h("b", value), h("span", note)));
  const breakerNote = stats.breaker === "closed" ? "Requests go through" : stats.nextAttempt ? `Next probe ${until(stats.nextAttempt)}` : "One probe at a time";
  return h("dl.card.tiles",
    tile("Delivered", count(stats.delivered), stats.lastSuccess ? ["Last success ", when(stats.lastSuccess)] : "No success yet"),
    tile("Queued", count(stats.queued), stats.oldestQueued ? `Oldest has waited ${age(stats.oldestQueued)}` : stats.queued ? "Waiting to be sent" : "No backlog"),
    tile("Dead letters", count(stats.dead), stats.dead ? "Refused by the endpoint" : "None set aside"),
    tile("Breaker", capital(stats.breaker), breakerNote));
}

const setTones = { ready: "good", loading: "info", failed: "bad" };

export function setsCard(sets) {
  const setView = ({ set, state, members, error }) =>
    h("div", h("p", h("code", set)), h("p.muted", badge(setTones[state], capital(state)), " ", plural(members, "member")), error && h("p.problem", sentence(error)));
  return card("Sets", null, h("div.padded.stacked", sets.map(setView)));
}

export function backfillCard({ source, state, done, total, records, error, failed = [] }) {
  const finished = state === "done";
  const share = finished ? 1 : total && done / total;
  const extent = source === "repos" ? `${count(done)} of ${plural(total, "account")}` : `${Math.floor(share * 100)}% of the Jetstream archive`;
  return card("Backfill", finished ? badge("good", "Done") : badge("info", "Running"),
    h("div.padded",
      h("progress", { "aria-label": "Backfill progress", value: share, "data-tone": finished ? "good" : "info" }),
      h("p.muted", `${extent} · ${plural(records, "record")}`),
      error && h("p.problem", sentence(error)),
      failed.length > 0 && h("details.more",
        h("summary", `${plural(failed.length, "account")} could not be fetched`),
        h("div.stacked", facts(...failed.map(({ did, error }) => [h("code", did), error]))))));
}
