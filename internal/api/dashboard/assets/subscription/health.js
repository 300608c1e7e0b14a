// Shows how a subscription is doing.

import { href } from "../address.js";
import { h } from "../dom.js";
import { age, capital, count, plural, sentence, until, withHandles } from "../format.js";
import { badge, card, facts, when } from "../parts.js";

const stateTones = { active: "good", paused: "idle", disabled: "bad", unconfirmed: "warn", done: "info" };

// A last error outlives the trouble, so it counts only until the next success.
export const lastRequestFailed = (stats) => new Date(stats.lastErrorAt) > new Date(stats.lastSuccess ?? 0);

// A finished snapshot may still have a backlog.
export const failing = ({ state, stats }) => (state === "active" || state === "done") && (stats.breaker !== "closed" || lastRequestFailed(stats));

export const historyIsIncomplete = ({ backfill }) => backfill?.state === "done" && Boolean(backfill.error || backfill.failed);

export function stateBadge(subscription) {
  const { state, stats } = subscription;
  if (failing(subscription)) return badge("bad", "Failing");
  if (state === "paused" && lastRequestFailed(stats)) return badge("warn", "Paused, failing");
  if (state === "done" && historyIsIncomplete(stats)) return badge("warn", "Incomplete");
  if (state === "active" && stats.sets?.some((set) => set.state === "failed")) return badge("warn", "Set failed");
  if (state === "active" && stats.backfill?.state === "running") return badge("info", "Backfilling");
  return badge(stateTones[state], capital(state));
}

export function statsView({ stats }, purgeButton) {
  const tile = (label, value, note, action) => h("div", h("dt", label), h("dd", h("b", value), h("span", note), action));
  const successNote = stats.lastSuccess ? ["Last success ", when(stats.lastSuccess)] : !stats.delivered && "No success yet";
  const queueNote = stats.oldestQueued ? `Oldest has waited ${age(stats.oldestQueued)}` : stats.queued ? "Waiting to be sent" : "No backlog";
  const closedNote = lastRequestFailed(stats) ? "It opens if more requests fail" : "Requests go through";
  const breakerNote = stats.breaker === "closed" ? closedNote : stats.nextAttempt ? `Next probe ${until(stats.nextAttempt)}` : "One probe at a time";
  return h("dl.card.tiles",
    tile("Delivered", count(stats.delivered), successNote),
    tile("Queued", count(stats.queued), queueNote, stats.queued > 0 && purgeButton),
    tile("Dead letters", count(stats.dead), stats.dead ? "Refused by the endpoint" : "None set aside"),
    tile("Breaker", capital(stats.breaker), breakerNote));
}

const setTones = { ready: "good", loading: "info", failed: "bad" };

export function setsCard({ stats, handles }) {
  const setView = ({ set, state, members, error }) => {
    const name = h("code", withHandles(set, handles));
    return h("div",
      h("p", set.startsWith("set:") ? h("a.link", { href: href("sets", set.slice("set:".length)) }, name) : name),
      h("p.muted", badge(setTones[state], capital(state)), " ", plural(members, "member")),
      error && h("p.problem", sentence(error)));
  };
  return card("Sets", null, h("div.padded.stacked", stats.sets.map(setView)));
}

export function backfillCard({ stats, handles }) {
  const { source, state, done, total, records, error, failed = [] } = stats.backfill;
  const finished = state === "done";
  const [tone, word] = historyIsIncomplete(stats) ? ["warn", "Incomplete"] : finished ? ["good", "Done"] : ["info", "Running"];
  const share = finished ? 1 : total && done / total;
  const extent = { repos: `${count(done)} of ${plural(total, "account")}`, jetstream: `${Math.floor(share * 100)}% of the Jetstream archive` }[source] ?? "Past labels";
  return card("Backfill", badge(tone, word),
    h("div.padded",
      h("progress", { "aria-label": "Backfill progress", value: share, "data-tone": tone }),
      h("p.muted", `${extent} · ${plural(records, "record")}`),
      error && h("p.problem", sentence(error)),
      failed.length > 0 && h("details.more",
        h("summary", `${plural(failed.length, "account")} could not be fetched`),
        h("div.stacked", facts(...failed.map(({ did, error }) => [h("code", withHandles(did, handles)), error]))))));
}
