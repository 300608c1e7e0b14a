// The list of subscriptions, and its search.

import { address, href, hrefWithQuery } from "../address.js";
import { h } from "../dom.js";
import { input, select } from "../fields.js";
import { count, plural, withHandles } from "../format.js";
import { refresh } from "../live.js";
import { maskURL } from "../mask.js";
import { card, empty, linkButton, skeleton, when } from "../parts.js";
import { stateBadge } from "../subscription/health.js";

export const searchParameters = ["q", "state", "sort"];

const states = [["", "Any state"], ["failing", "Failing"], ["active", "Active"], ["paused", "Paused"], ["disabled", "Disabled"], ["unconfirmed", "Unconfirmed"], ["done", "Done"]];
const orders = [["", "Oldest first"], ["-created", "Newest first"], ["name", "By name"], ["-queued", "Most queued"], ["-lastMatch", "Last matched"]];
const columns = ["Queued", "Delivered", "Dead", "Last success"];

const typingPauseMs = 300;
let typing;

export function listCard(pager, status) {
  const { query } = address();
  const narrowed = query.has("q") || query.has("state");
  const total = pager.answer?.total;
  const totalText = narrowed && status ? `${count(total)} of ${count(status.subscriptions)}` : `${count(total)} in all`;
  const searchable = narrowed || total > 1 || document.activeElement.closest(".search");
  return card("Subscriptions", total > 0 && h("span.muted", { role: "status" }, totalText), searchable && searchForm(query),
    table(pager, narrowed, status?.caller === "admin"), pager.controls());
}

function searchForm(query) {
  const value = (name) => query.get(name) ?? "";
  const bound = (name, label) => ({ name, "aria-label": label, "data-bound": true });
  return h("form.search", { role: "search", oninput: search, onsubmit: (event) => event.preventDefault() },
    input({ ...bound("q", "Search"), type: "search", placeholder: "Search by name, URL or ID", value: value("q") }),
    select(bound("state", "State"), states, value("state")),
    select(bound("sort", "Order"), orders, value("sort")));
}

function search({ currentTarget: form }) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", hrefWithQuery(query));
  clearTimeout(typing);
  typing = setTimeout(refresh, typingPauseMs);
}

// Only the admin sees several owners' subscriptions.
function table({ items, onFirstPage }, narrowed, withOwners) {
  if (!items) return skeleton();
  if (!items.length && !onFirstPage) return empty("No more subscriptions", "The rest are on earlier pages.");
  if (!items.length && narrowed) return empty("Nothing found", "No subscription fits this search.", linkButton("Show all", href()));
  if (!items.length) {
    return empty("No subscriptions yet", "A subscription sends the events that you choose, such as an account's posts or mentions of your bot, to Discord, Slack or your own URL.",
      linkButton("Create the first one", href("new")));
  }
  return h("table.subscriptions",
    h("thead", h("tr", h("th", "Name"), withOwners && h("th.owner", "Owner"), h("th.state", "State"), columns.map((column) => h("th.number", column)))),
    h("tbody", items.map((subscription) => row(subscription, withOwners))));
}

function row(subscription, withOwner) {
  const { id, name, owner, url, handles, warnings, stats } = subscription;
  const cells = [count(stats.queued), count(stats.delivered), count(stats.dead), stats.lastSuccess ? when(stats.lastSuccess) : stats.delivered ? "Unknown" : "Never"];
  return h("tr", { "data-key": id },
    h("th", { scope: "row" },
      h("a", { href: href("subscriptions", id) }, name ?? id), warnings?.length > 0 && h("span.flag", plural(warnings.length, "warning")),
      h("span.muted", maskURL(url))),
    withOwner && h("td.owner", h("span.muted", withHandles(owner, handles))),
    h("td.state", stateBadge(subscription)),
    cells.map((cell, i) => h("td.number", { "data-label": columns[i], "data-zero": cell === "0" || cell === "Never" }, cell)));
}
