// The page of one subscription.

import { pause, redrive, remove, replay, resume, rotate, test } from "./actions.js";
import { activityView, lists } from "./activity.js";
import { call, subscriptionPath } from "./api.js";
import { h } from "./dom.js";
import { edit } from "./editor.js";
import { count } from "./format.js";
import { backfillCard, diagnosis, setsCard, stateBadge, statsView } from "./health.js";
import { maskURL } from "./mask.js";
import { Pager } from "./pager.js";
import { button, empty, skeleton } from "./parts.js";
import { upstreamNotice } from "./service.js";
import { filtersCard, settingsCard } from "./settings.js";

export function subscriptionPage(id) {
  let subscription, missing, list, pager;
  const title = () => subscription?.name ?? id;

  function withTab(slug) {
    list = lists.find((candidate) => candidate.slug === slug) ?? lists[0];
    pager = new Pager(subscriptionPath(id, `/${list.slug}`), list.field);
    return this;
  }

  async function load(signal) {
    // New rows must not push away the one that is being read.
    const reading = document.querySelector(".rows [open], .rows :focus-visible");
    try {
      [subscription] = await Promise.all([call("GET", subscriptionPath(id), { signal }), pager.load(signal, reading)]);
    } catch (error) {
      if (error.status !== 404) throw error;
      missing = true;
    }
  }

  function activity() {
    const { dead } = subscription.stats;
    const tab = ({ slug, label }) =>
      h("a", { href: `#/subscriptions/${id}/${slug}`, "aria-current": slug === list.slug && "page" },
        label, slug === "dead-letters" && dead > 0 && h("span.count", count(dead)));
    return h("section.card.activity", { "aria-label": "Activity", tabindex: -1 },
      h("nav.tabs", { "aria-label": "Activity" }, lists.map(tab)),
      list.slug === "dead-letters" && pager.items?.length > 0 && h("div.toolbar",
        h("span.muted", "Fix the endpoint, then queue these again."),
        button("Redrive all", () => redrive(subscription, pager))),
      activityView(list, pager));
  }

  function view() {
    const back = h("a.back", { href: "#/" }, "← Overview");
    if (missing) return [back, h("div.card", empty("No such subscription", "It was deleted, or it belongs to someone else."))];
    if (!subscription) return [back, h("div.card", skeleton())];
    const { url, state, stats } = subscription;
    const action = (label, act, look) => button(label, () => act(subscription), look);
    return [
      back,
      h("div.heading",
        h("div", h("div.named", h("h1", title()), stateBadge(subscription)), h("p.muted", maskURL(url))),
        h("div.actions",
          action("Send test", test, "primary"),
          state === "active" ? action("Pause", pause) : state !== "done" && action("Resume", resume),
          action("Replay", replay),
          action("Edit", edit))),
      diagnosis(subscription, () => resume(subscription)),
      upstreamNotice(stats.upstreams),
      statsView(subscription),
      h("div.columns",
        activity(),
        h("div.stack",
          stats.backfill && backfillCard(stats.backfill),
          filtersCard(subscription),
          stats.sets && setsCard(stats.sets),
          settingsCard(subscription, action("Rotate secret", rotate), action("Delete", remove, "risky")))),
    ];
  }

  return { id, withTab, title, load, view };
}
