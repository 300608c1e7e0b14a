// Says all that is wrong with a subscription, and what to do about it.

import { href } from "../address.js";
import { plural, sentence, until, withHandles } from "../format.js";
import { fieldLabel, inPageWords } from "../labels.js";
import { button, linkButton, notice } from "../parts.js";
import { resume } from "./actions.js";
import { failing, historyIsIncomplete, lastRequestFailed } from "./health.js";

const shownWarnings = 5;

const explain = (cause, advice) => (cause ? `${sentence(cause)} ${advice}` : advice);

export const notices = (subscription) => [stateNotice, failureNotice, historyNotice, setNotice, warningsNotice].map((make) => make(subscription));

function stateNotice({ state, stateReason, stats }) {
  switch (state) {
    case "paused":
      return notice("idle", "Delivery is paused", ["Matching events queue until you resume.", lastRequestFailed(stats) && sentence(`The last request failed: ${stats.lastError}`)]);
    case "disabled":
      return notice("bad", "Delivery is disabled", explain(stateReason, "Fix the endpoint, then resume."));
    case "unconfirmed":
      return notice("warn", "The endpoint has not confirmed", sentence(stateReason ?? "Resume sends a new challenge"));
    case "done":
      return !historyIsIncomplete(stats) && notice("info", "The snapshot is complete", "No live events follow it.");
  }
}

function failureNotice(subscription) {
  if (!failing(subscription)) return null;
  const { queued, nextAttempt, lastError } = subscription.stats;
  if (!queued) return notice("warn", "The last request failed", explain(lastError, "Nothing is waiting to be sent."));
  const next = nextAttempt ? `The next attempt is ${until(nextAttempt)}.` : "hookd keeps retrying.";
  return notice("warn", "The endpoint is failing", explain(lastError, next), button("Retry now", () => resume(subscription)));
}

function historyNotice({ state, stats }) {
  if (!historyIsIncomplete(stats)) return null;
  const { error, failed } = stats.backfill;
  const lacking = failed ? `${plural(failed.length, "account")}${failed.length >= 100 ? " or more" : ""} could not be fetched. The Backfill card says why.` : "";
  return notice("warn", state === "done" ? "The snapshot ended incomplete" : "History is incomplete", explain(error, lacking));
}

function setNotice({ stats, handles }) {
  const failed = stats.sets?.find((set) => set.state === "failed");
  if (failed) return notice("warn", "A set could not be loaded", explain(failed.error, "hookd keeps trying."));
  const loading = stats.sets?.find((set) => set.state === "loading");
  return loading && notice("info", "A set is loading", `Filters that name ${withHandles(loading.set, handles)} match nothing until it is ready.`);
}

function warningsNotice({ id, warnings }) {
  if (!warnings?.length) return null;
  const lines = warnings.slice(0, shownWarnings).map(({ field, message }) => `${fieldLabel(field)}: ${inPageWords(message)}`);
  if (warnings.length > shownWarnings) lines.push(`The editor shows ${warnings.length - shownWarnings} more.`);
  return notice("warn", "This may be a mistake", lines, linkButton("Fix it", href("subscriptions", id, "edit")));
}
