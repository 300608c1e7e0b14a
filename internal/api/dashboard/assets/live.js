// Keeps the current page fresh. A page is {title(), view()}, and may have load(signal) to be polled, enter() and leave().

import { render } from "./dom.js";
import { clock, sentence } from "./format.js";
import { button, notice } from "./parts.js";

// A load makes at most two calls, so this is 24 a minute of a guest's 60.
const intervalMs = 5000;
const slowMs = 4000;

const main = document.querySelector("main");
let page, failure, timer, loading, loadedAt;
let due = 0;

export function show(next) {
  if (next !== page) {
    page?.leave?.();
    main.replaceChildren();
    page = next;
    failure = loadedAt = undefined;
    page.enter?.();
  }
  draw();
  refresh();
}

export function draw() {
  document.title = `${page.title()} · hookd`;
  main.toggleAttribute("data-stale", Boolean(failure));
  render(main, failure && failureNotice(), page.view());
}

function failureNotice() {
  const title = failure.status === 429 ? "Waiting for the rate limit" : loadedAt ? `This page is as it was at ${clock(loadedAt)}` : "This page could not be loaded";
  return notice("bad", title, sentence(failure.message), button("Try again", refresh));
}

export async function refresh() {
  clearTimeout(timer);
  loading?.abort();
  loading = undefined;
  if (!page.load) return;
  const { signal } = (loading = new AbortController());
  // A frozen server fails no call for a long time, so a late answer is told at once, and is still waited for.
  timer = setTimeout(() => {
    failure ??= new Error("hookd is not answering yet.");
    draw();
  }, slowMs);
  const error = await page.load(signal).then(() => undefined, (error) => error);
  if (signal.aborted) return;
  loading = undefined;
  failure = error;
  if (!error) loadedAt = Date.now();
  due = Date.now() + Math.max(intervalMs, error?.retryAfterMs ?? 0);
  schedule();
  draw();
}

function schedule() {
  if (loading) return;
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, due - Date.now());
}

document.addEventListener("visibilitychange", schedule);
