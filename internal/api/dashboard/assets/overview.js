// The first page: the service's health and the list of subscriptions.

import { call } from "./api.js";
import { chartsView } from "./chart.js";
import { h } from "./dom.js";
import { create } from "./editor.js";
import { age, count } from "./format.js";
import { stateBadge } from "./health.js";
import { maskURL } from "./mask.js";
import { Pager } from "./pager.js";
import { button, card, empty, skeleton, when } from "./parts.js";
import { rejectionsCard, storageCard, upstreamNotice, upstreamsCard } from "./service.js";

export function overviewPage() {
  const pager = new Pager("subscriptions", "subscriptions");
  let status;

  async function load(signal) {
    [status] = await Promise.all([call("GET", "status", { signal }), pager.load(signal)]);
  }

  const view = () => [
    h("div.heading",
      h("div", h("h1", "Overview"), h("p.muted", status ? `${status.serviceDid} · ${status.version} · up\u00a0${age(status.startedAt)}` : "Loading…")),
      button("New subscription", create, "primary")),
    status && [upstreamNotice(status.upstreams), chartsView(status)],
    card("Subscriptions", null, list(pager), pager.controls("Previous", "Next")),
    status && h("div.thirds", upstreamsCard(status.upstreams), storageCard(status), rejectionsCard(status)),
  ];

  return { title: () => "Overview", load, view };
}

const columns = ["Queued", "Delivered", "Dead", "Last success"];

function list({ items, onFirstPage }) {
  if (!items) return skeleton();
  if (!items.length && !onFirstPage) return empty("No more subscriptions", "The rest are on earlier pages.");
  if (!items.length) {
    return empty("No subscriptions yet", "A subscription sends the events that you choose, such as an account's posts or mentions of your bot, to your URL.",
      button("Create the first one", create));
  }
  return h("table.subscriptions",
    h("thead", h("tr", h("th", "Name"), h("th", "State"), columns.map((column) => h("th.number", column)))),
    h("tbody", items.map(row)));
}

function row(subscription) {
  const { id, name, url, stats } = subscription;
  const cells = [count(stats.queued), count(stats.delivered), count(stats.dead), stats.lastSuccess ? when(stats.lastSuccess) : "Never"];
  return h("tr", { "data-key": id },
    h("th", { scope: "row" }, h("a", { href: `#/subscriptions/${id}` }, name ?? id), h("span.muted", maskURL(url))),
    h("td", stateBadge(subscription)),
    cells.map((cell, i) => h("td.number", { "data-label": columns[i], "data-zero": cell === "0" || cell === "Never" }, cell)));
}
