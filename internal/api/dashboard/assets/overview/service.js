// Shows the service as a whole: its upstreams, its nodes, its disk, and what it refused.

import { h } from "../dom.js";
import { ago, bytes, capital, count, duration, plural, sentence } from "../format.js";
import { badge, card, empty, facts, notice } from "../parts.js";

const lateMs = 60_000;

// A guest's status has only the guest's own counts, and nothing of the disk.
export const isForGuest = ({ disk }) => !disk.limitBytes;

const nearlyFull = ({ usedBytes, limitBytes }) => usedBytes > 0.9 * limitBytes;

export function upstreamNotice(upstreams = []) {
  const down = upstreams.find((upstream) => !upstream.connected);
  if (down) {
    const cause = down.lastError ? `${sentence(down.lastError)} ` : "";
    return notice("warn", `The ${down.kind} is not connected`, `${cause}hookd keeps trying, and delivers what is queued meanwhile.`);
  }
  const late = upstreams.find((upstream) => upstream.lagMs > lateMs);
  return late && notice("warn", `Events from the ${late.kind} are ${duration(late.lagMs)} late`, "They are delivered as hookd catches up.");
}

export function diskNotice({ disk }) {
  return nearlyFull(disk) && notice("warn", "hookd's disk space is nearly used", "When it runs out, the oldest undelivered events are dropped.");
}

export function nodesCard({ cluster }) {
  if (!cluster) return null;
  const nodeView = ({ id, reading, subscriptions }) =>
    h("li", { "data-key": id }, h("code", id), reading && badge("info", "Reading"), h("span.muted", `delivers ${plural(subscriptions, "subscription")}`));
  return card("Cluster", h("span.muted", plural(cluster.nodes.length, "node")), h("ul.items", cluster.nodes.map(nodeView)));
}

export const upstreamsCard = (upstreams) => card("Upstreams", null, h("ul.upstreams", upstreams.map(upstreamView)));

function upstreamView({ kind, did, url, connected, cursor, lastEvent, lagMs, lastError }) {
  return h("li",
    h("div.spread", h("strong", capital(kind)), connected ? badge("good", "Connected") : badge("bad", "Disconnected")),
    [did, url].map((name) => name && h("code.muted", name)),
    facts(["Last event", lastEvent ? ago(lastEvent) : "None yet"], ["Lag", (lastEvent || lagMs > 0) && duration(lagMs)], ["Cursor", cursor > 0 && String(cursor)]),
    !connected && lastError && h("p.problem", sentence(lastError)));
}

export function storageCard({ disk, queued, waiting, openBreakers }) {
  return card("Disk and queues", null,
    h("div.padded",
      h("p.reading", h("b", bytes(disk.usedBytes)), " ", h("span", `of ${bytes(disk.limitBytes)}`)),
      h("progress", { "aria-label": "Disk used", value: disk.usedBytes, max: disk.limitBytes, "data-tone": nearlyFull(disk) ? "warn" : "info" }),
      facts(["File size", bytes(disk.fileBytes)], ["Events queued", count(queued)], ["Waiting for a signing key", count(waiting)], ["Open breakers", count(openBreakers)])));
}

export function ownQueuesCard({ queued, openBreakers }) {
  return card("Your queues", null, h("div.padded", facts(["Events queued", count(queued)], ["Open breakers", count(openBreakers)])));
}

export function rejectionsCard({ rejections }) {
  const reasons = Object.entries(rejections).filter(([, n]) => n > 0).sort(([, a], [, b]) => b - a);
  return card("Rejections", h("span.muted", "since start"),
    reasons.length
      ? h("div.padded", facts(...reasons.map(([reason, n]) => [h("code", reason), count(n)])))
      : empty("Nothing rejected", "Forged and malformed upstream events are counted here."));
}
