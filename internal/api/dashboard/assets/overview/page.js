// The first page: the service's health and the list of subscriptions.

import { href } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { age, plural } from "../format.js";
import { Pager } from "../pager.js";
import { backLink, linkButton, notice } from "../parts.js";
import { chartsView } from "./chart.js";
import { listCard, searchParameters } from "./list.js";
import { diskNotice, isForGuest, nodesCard, ownQueuesCard, rejectionsCard, storageCard, upstreamNotice, upstreamsCard } from "./service.js";

let lastAddress = href();

// Leads back to the search and the page that the reader left.
export const overviewLink = () => backLink("Overview", lastAddress);

export function overviewPage() {
  const pager = new Pager("subscriptions", "subscriptions", searchParameters);
  let status;

  async function load(signal) {
    lastAddress = location.hash || href();
    [status] = await Promise.all([call("GET", "status", { signal }), pager.load(signal)]);
  }

  const view = () => [
    h("div.heading",
      h("div", h("h1", "Overview"), h("p.muted", status ? `${status.serviceDid} · ${status.version} · up\u00a0${age(status.startedAt)}` : "Loading…")),
      linkButton("New subscription", href("new"), "primary")),
    status && [upstreamNotice(status.upstreams), diskNotice(status), failingNotice(status), chartsView(status, isForGuest(status))],
    listCard(pager, status),
    status && [nodesCard(status), h("div.thirds", upstreamsCard(status.upstreams), isForGuest(status) ? ownQueuesCard(status) : [storageCard(status), rejectionsCard(status)])],
  ];

  return { title: () => "Overview", load, view };
}

function failingNotice({ failing }) {
  const onclick = () => document.querySelector(".search").closest(".card").scrollIntoView();
  return failing > 0 && notice("bad", `${plural(failing, "subscription")} ${failing === 1 ? "is" : "are"} failing`, null,
    h("a.button", { href: `${href()}?state=failing`, onclick }, failing === 1 ? "Show it" : "Show them"));
}
