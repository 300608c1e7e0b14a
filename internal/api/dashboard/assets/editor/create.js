// The page that creates a subscription.

import { href } from "../address.js";
import { call, subscriptionPath } from "../api.js";
import { h } from "../dom.js";
import { overviewLink } from "../overview/page.js";
import { toast } from "../parts.js";
import { newSecret, showSecret } from "../subscription/secret.js";
import { postsToChat } from "./destination.js";
import { findDraft } from "./drafts.js";
import { subscriptionEditor } from "./editor.js";
import { goalsEditor } from "./goals.js";

const key = "new";

export function createPage() {
  const { enter, leave, view } = findDraft(key) ?? newEditor();
  const title = () => "New subscription";
  return { title, enter, leave, view: () => [overviewLink(), h("div.heading", h("h1", title())), view()] };
}

function newEditor() {
  const secret = newSecret();
  return subscriptionEditor({
    key, subscription: {}, filters: goalsEditor(), suggestName, verb: "Create", exit: href(),
    submit: creator(secret),
    done(created) {
      // A chat service checks no signature.
      if (!postsToChat(created) || created.alertUrl) showSecret(created.id, secret);
      toast("Subscription created.");
      return href("subscriptions", created.id);
    },
  });
}

function suggestName([{ dids, didsIn, subjects, keywords, labels, collections }]) {
  const short = ([first]) => first.split("/").filter(Boolean).at(-1)?.replace(/^[@#]/, "") ?? "";
  const name = labels ? "labels" : subjects ? `mentions-${short(subjects)}` : didsIn ? `list-${short(didsIn)}` : short(keywords ?? dids ?? collections ?? [""]);
  return name.replace(/^sub_|[^\p{L}\p{N}.]+/giu, "-").replace(/^[-.]+|[-.]+$/g, "").slice(0, 60) || "my-bot";
}

const search = async (name) => (await call("GET", `subscriptions?${new URLSearchParams({ q: name, sort: "-created", limit: 1000 })}`)).subscriptions;

function freeName(name, taken) {
  let free = name;
  for (let n = 2; taken.some((other) => other.name === free); n++) free = `${name}-${n}`;
  return free;
}

// Returns a function that creates the subscription, and never a second one however often its answer is lost.
// A subscription always gets a name, since hookd refuses a second of the same name, and it can be found by it.
function creator(secret) {
  const unanswered = []; // {name, url, others}, where others are the ids that had such a name before the call

  async function findCreated() {
    for (const { name, url, others } of unanswered) {
      const created = (await search(name)).find((found) => found.url === url && !others.includes(found.id));
      if (created) return created;
    }
    return undefined;
  }

  return async (settings) => {
    const created = await findCreated();
    // The form may have been changed since.
    if (created) return call("PUT", subscriptionPath(created.id), { body: { ...settings, name: settings.name ?? created.name } });

    const wanted = settings.name ?? suggestName(settings.filters);
    const others = await search(wanted);
    const name = settings.name ?? freeName(wanted, others);
    try {
      return await call("POST", "subscriptions", { body: { ...settings, name, secret } });
    } catch (error) {
      if (error.unanswered) unanswered.push({ name, url: settings.url, others: others.map(({ id }) => id) });
      throw error;
    }
  };
}
