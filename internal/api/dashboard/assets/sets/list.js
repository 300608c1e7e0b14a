// Lists the sets of accounts that their owner fills, and makes new ones.

import { href } from "../address.js";
import { call, setPath, unlessMissing } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { field, input } from "../fields.js";
import { plural } from "../format.js";
import { overviewLink } from "../overview/page.js";
import { Pager } from "../pager.js";
import { button, card, empty, skeleton } from "../parts.js";

export const usage = ({ count, subscriptions }) => `${plural(count, "member")} · used by ${plural(subscriptions, "subscription")}`;

export function setsPage() {
  const pager = new Pager("sets", "sets");

  function list({ items }) {
    if (!items) return skeleton();
    if (!items.length) return empty("No sets yet", "A list, a starter pack or an account's follows needs no set: a filter can name it as it is.");
    return h("ul.items", items.map((set) => h("li", { "data-key": set.name }, h("a.link", { href: href("sets", set.name) }, set.name), h("span.muted", usage(set)))));
  }

  const view = () => [
    overviewLink(),
    h("div.heading",
      h("div", h("h1", "Sets"), h("p.muted", "Accounts that you choose, which any of your filters can name as set:NAME.")),
      button("New set", create, "primary")),
    card("Your sets", null, list(pager), pager.controls()),
  ];

  return { title: () => "Sets", load: (signal) => pager.load(signal), view };
}

function create() {
  const name = input({ name: "name", required: true, pattern: ".*\\w.*", placeholder: "customers" });
  ask({
    title: "New set",
    body: field("Name", name, "Letters, digits, dots, dashes and underscores."),
    verb: "Create",
    async submit() {
      const path = setPath(name.value.trim());
      // A PUT would empty a set that has this name already, so that one is opened instead.
      return (await call("GET", path).catch(unlessMissing)) ?? call("PUT", path, { body: { members: [] } });
    },
    done(set) {
      location.hash = href("sets", set.name);
    },
  });
}
