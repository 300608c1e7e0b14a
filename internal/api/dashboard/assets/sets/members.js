// The page of one set, where its members are added and removed.

import { href } from "../address.js";
import { call, setPath, unlessMissing } from "../api.js";
import { ask } from "../dialog.js";
import { h, keep } from "../dom.js";
import { field, textarea, wordsOf } from "../fields.js";
import { actionForm } from "../form.js";
import { plural, withHandles } from "../format.js";
import { refresh } from "../live.js";
import { Pager } from "../pager.js";
import { backLink, button, card, complain, empty, skeleton, toast } from "../parts.js";
import { usage } from "./list.js";

export function setPage(name) {
  const pager = new Pager(setPath(name, "/members"), "members");
  const change = (body) => call("POST", setPath(name, "/members"), { body });
  let set, missing;

  async function load(signal) {
    const answers = await Promise.all([call("GET", setPath(name), { signal }), pager.load(signal)]).catch(unlessMissing);
    missing = !answers;
    set = answers?.[0];
  }

  function changed(now) {
    toast(`The set has ${plural(now.count, "member")}.`);
    refresh();
  }

  const accounts = textarea({ name: "add", required: true, placeholder: "alice.example" });
  const addForm = actionForm({
    body: field("Accounts", accounts, "Handles, DIDs or profile links, separated by commas or new lines."),
    verb: "Add",
    submit: () => change({ add: wordsOf(accounts) }),
    done(now) {
      accounts.value = "";
      changed(now);
    },
  });
  const adding = card("Add members", null, h("div.padded.inline-form", addForm));

  function members({ items, answer }) {
    if (!items.length) return empty("No members", "A filter that needs this set matches nothing yet.");
    return h("ul.items", items.map((did) =>
      h("li", { "data-key": did }, h("code", withHandles(did, answer.handles)), button("Remove", () => change({ remove: [did] }).then(changed, complain), "quiet"))));
  }

  function view() {
    const back = backLink("Sets", href("sets"));
    if (missing) return [back, h("div.card", empty("No such set", "It was deleted, or it belongs to someone else."))];
    if (!set) return [back, h("div.card", skeleton())];
    return [
      back,
      h("div.heading", h("div", h("h1", `set:${set.name}`), h("p.muted", usage(set))), button("Delete", () => remove(set), "risky")),
      h("div.columns", card("Members", null, members(pager), pager.controls()), keep(adding)),
    ];
  }

  return { title: () => `set:${name}`, load, view };
}

function remove({ name, count }) {
  ask({
    title: "Delete this set?",
    body: h("p", h("strong", name), ` and its ${plural(count, "member")} will be deleted. This cannot be undone.`),
    verb: "Delete",
    look: "danger",
    submit: () => call("DELETE", setPath(name)).catch(unlessMissing),
    done() {
      toast("Set deleted.");
      location.replace(href("sets"));
    },
  });
}
