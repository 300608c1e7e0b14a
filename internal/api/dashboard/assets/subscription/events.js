// Shows events as rows that open.

import { h } from "../dom.js";
import { capital, count, moment, withHandles } from "../format.js";
import { draw } from "../live.js";
import { badge, block, when } from "../parts.js";

const statusTones = { queued: "info", delivered: "good", dead: "bad" };

const gapCauses = {
  expired: "Events were kept for as long, or in as much room, as hookd allows.",
  upstream: "The upstream could not resume where hookd had stopped.",
  chain: "An account's commits did not join up.",
  unverified: "Something that might have matched could not be verified.",
  loading: "A set was not ready yet, or changed late.",
  damaged: "Events were damaged on disk.",
  purged: "The backlog was dropped.",
};

// A record can be a megabyte, so a row's detail is built only while it is open.
export function row(key, { mark, title, text, time }, detail) {
  const open = document.querySelector(`details[open][data-key="${CSS.escape(key)}"]`);
  return h("details", { "data-key": key, ontoggle: draw },
    h("summary", mark, h("span.what", h("strong", title), text && h("span", text)), h("span.muted", when(time))),
    open && h("div.detail", detail()));
}

// The status is hookd's note about an event, and is no part of what is sent.
export function eventRow({ status, ...event }, handles, keyPrefix = "") {
  const mark = status && badge(statusTones[status], capital(status));
  return row(keyPrefix + event.id, { mark, ...describe(event, handles), time: event.time }, () => eventDetail(event));
}

// Returns a title and a line of text.
export function describe({ kind, did, commit, identity, account, label, member, gap, context }, handles) {
  const named = (text) => withHandles(text, handles);
  const verified = context?.author?.handle;
  const who = verified && verified !== "handle.invalid" ? verified : did && named(did);
  switch (kind) {
    case "commit": {
      const { text, subject } = commit.record ?? {};
      // Anyone can put anything in a record.
      const gist = [text, subject, subject?.uri].find((value) => value && typeof value === "string")?.slice(0, 300);
      const parts = [gist === text ? gist : gist && named(gist), who];
      return { title: `${commit.operation} ${commit.collection}`, text: parts.filter(Boolean).join(" · ") };
    }
    case "identity":
      return { title: `handle ${identity.handle}`, text: did };
    case "account":
      return { title: `account ${account.active ? "active" : (account.status ?? "inactive")}`, text: who };
    case "sync":
      return { title: "repository reset", text: who };
    case "label":
      return { title: `label ${label.val}${label.neg ? " removed" : ""}`, text: named(label.uri) };
    case "member":
      return { title: `member ${member.active ? "joined" : "left"}`, text: `${who} · ${named(member.set)}` };
    case "gap":
      return { title: h("span.flag", `gap: ${gap.reason}`), text: gap.dropped ? `${count(gap.dropped)} dropped` : "Events may be missing" };
    default:
      return { title: kind, text: who };
  }
}

export const eventDetail = (event) => [event.kind === "gap" && gapText(event.gap), jsonBlock("Event", event)];

function gapText({ reason, from, to }) {
  const period = to && `Events ${from ? `from ${moment(from)} ` : ""}up to ${moment(to)} may be missing.`;
  return h("p", gapCauses[reason], " ", period);
}

const tintedKeys = 2000; // an element for each key of a huge record would stall the page

export function jsonBlock(label, value) {
  const pieces = JSON.stringify(value, null, 2).split(/^( *"(?:[^"\\]|\\.)*":)/m); // keys are at the odd places
  const tinted = pieces.splice(0, 2 * tintedKeys).map((piece, i) => (i % 2 ? h("span.key", piece) : piece));
  return block(label, tinted, pieces.join(""));
}
