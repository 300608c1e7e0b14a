// Shows the service as a whole: its upstreams, its disk, and what it refused.

import { h } from "./dom.js";
import { ago, bytes, capital, count, duration, sentence } from "./format.js";
import { badge, card, empty, facts, notice } from "./parts.js";

export function upstreamNotice(upstreams = []) {
  const down = upstreams.find((upstream) => !upstream.connected);
  if (!down) return null;
  const cause = down.lastError ? `${sentence(down.lastError)} ` : "";
  return notice("warn", `The ${down.kind} is not connected`, `${cause}hookd keeps trying, and delivers what is queued meanwhile.`);
}

export const upstreamsCard = (upstreams) => card("Upstreams", null, h("ul.upstreams", upstreams.map(upstreamView)));

function upstreamView({ kind, did, url, connected, cursor, lastEvent, lagMs, lastError }) {
  return h("li",
    h("div.spread", h("strong", capital(kind)), connected ? badge("good", "Connected") : badge("bad", "Disconnected")),
    [did, url].map((name) => name && h("code.muted", name)),
    facts(["Last event", lastEvent ? ago(lastEvent) : "None yet"], ["Lag", lastEvent && duration(lagMs)], ["Cursor", cursor > 0 && String(cursor)]),
    !connected && lastError && h("p.problem", sentence(lastError)));
}

export function storageCard({ disk, queued, waiting, openBreakers }) {
  return card("Disk and queues", null,
    h("div.padded",
      h("p.reading", h("b", bytes(disk.usedBytes)), " ", h("span", `of ${bytes(disk.limitBytes)}`)),
      h("progress", { "aria-label": "Disk used", value: disk.usedBytes, max: disk.limitBytes, "data-tone": disk.usedBytes > 0.9 * disk.limitBytes ? "warn" : "info" }),
      facts(["File size", bytes(disk.fileBytes)], ["Events queued", count(queued)], ["Waiting for a signing key", count(waiting)], ["Open breakers", count(openBreakers)])));
}

export function rejectionsCard({ rejections }) {
  const reasons = Object.entries(rejections).filter(([, n]) => n > 0).sort(([, a], [, b]) => b - a);
  return card("Rejections", h("span.muted", "since start"),
    reasons.length
      ? h("div.padded", facts(...reasons.map(([reason, n]) => [h("code", reason), count(n)])))
      : empty("Nothing rejected", "Forged and malformed upstream events are counted here."));
}
