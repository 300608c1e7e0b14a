// The page of one subscription.

import { address, href } from "../address.js";
import { call, subscriptionPath, unlessMissing } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { maskURL } from "../mask.js";
import { overviewLink } from "../overview/page.js";
import { upstreamNotice } from "../overview/service.js";
import { Pager } from "../pager.js";
import { button, empty, linkButton, skeleton } from "../parts.js";
import { pause, purge, redrive, remove, replay, resume, test } from "./actions.js";
import { activityView, lists } from "./activity.js";
import { backfillCard, setsCard, stateBadge, statsView } from "./health.js";
import { notices } from "./notices.js";
import { rotate, secretCard } from "./secret.js";
import { filtersCard, settingsCard } from "./settings.js";

let lastShown = {}; // {id, address}

// Leads back to the tab that the reader left, such as the dead letters that they went to fix the URL for.
export const subscriptionHref = (id) => (lastShown.id === id ? lastShown.address : href("subscriptions", id));

// The reference is the subscription's id or its name.
export function subscriptionPage(reference) {
  let subscription, missing, list, pager;
  const title = () => subscription?.name ?? reference;

  function followAddress() {
    const wanted = lists.find(({ slug }) => slug === address().path[2]) ?? lists[0];
    if (wanted === list) return;
    list = wanted;
    pager = new Pager(subscriptionPath(reference, `/${list.slug}`), list.field);
  }

  async function load(signal) {
    followAddress();
    // New rows must not push away the one that is being read.
    const reading = document.querySelector(".rows [open], .rows :focus-visible");
    const answers = await Promise.all([call("GET", subscriptionPath(reference), { signal }), pager.load(signal, reading)]).catch(unlessMissing);
    missing = !answers;
    subscription = answers?.[0];
  }

  function activity() {
    const { dead } = subscription.stats;
    const tab = ({ slug, label }) =>
      h("a", { href: href("subscriptions", reference, slug), "aria-current": slug === list.slug && "page" },
        label, slug === "dead-letters" && dead > 0 && h("span.count", count(dead)));
    return h("section.card.activity", { "aria-label": "Activity", tabindex: -1 },
      h("nav.tabs", { "aria-label": "Activity" }, lists.map(tab)),
      list.slug === "dead-letters" && pager.items?.length > 0 && h("div.toolbar",
        h("span.muted", "Fix the endpoint, then put these at the end of the queue."),
        button("Redrive all", () => redrive(subscription))),
      activityView(list, pager, subscription));
  }

  function view() {
    followAddress();
    if (missing) return [overviewLink(), h("div.card", empty("No such subscription", "It was deleted, or it belongs to someone else."))];
    if (!subscription) return [overviewLink(), h("div.card", skeleton())];
    const { id, url, state, stats } = subscription;
    lastShown = { id, address: href("subscriptions", id, list.slug) };
    const action = (label, act, look) => button(label, () => act(subscription), look);
    return [
      overviewLink(),
      h("div.heading",
        h("div", h("div.named", h("h1", title()), stateBadge(subscription)), h("p.muted", maskURL(url))),
        h("div.actions",
          action("Send test", test, "primary"),
          state === "active" ? action("Pause", pause) : state !== "done" && action("Resume", resume),
          action("Replay", replay),
          linkButton("Edit", href("subscriptions", id, "edit")))),
      secretCard(subscription),
      notices(subscription),
      upstreamNotice(stats.upstreams),
      statsView(subscription, action("Drop the backlog", purge, "inline")),
      h("div.columns",
        activity(),
        h("div.stack",
          stats.backfill && backfillCard(subscription),
          filtersCard(subscription),
          stats.sets && setsCard(subscription),
          settingsCard(subscription, action("Rotate secret", rotate), action("Delete", remove, "risky")))),
    ];
  }

  return { title, load, view };
}
