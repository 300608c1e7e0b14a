// Keeps the current page fresh. A page is {title(), view(), load(signal)}; one without load is not polled.

import { render } from "./dom.js";
import { sentence } from "./format.js";
import { button, notice } from "./parts.js";

// A load makes at most two calls, so this is 24 a minute of a guest's 60.
const intervalMs = 5000;

const main = document.querySelector("main");
let page, failure, timer, loading;
let due = 0;

export function show(next) {
  page = next;
  failure = undefined;
  draw();
  refresh();
}

export function draw() {
  document.title = `${page.title()} · hookd`;
  const title = failure?.status === 429 ? "Waiting for the rate limit" : "This page is not up to date";
  render(main, failure && notice("bad", title, sentence(failure.message), button("Try again", refresh)), page.view());
}

export async function refresh() {
  clearTimeout(timer);
  loading?.abort();
  loading = undefined;
  if (!page.load) return;
  const { signal } = (loading = new AbortController());
  const error = await page.load(signal).then(() => undefined, (error) => error);
  if (signal.aborted) return;
  loading = undefined;
  failure = error;
  due = Date.now() + Math.max(intervalMs, error?.retryAfterMs ?? 0);
  schedule();
  draw();
}

function schedule() {
  clearTimeout(timer);
  if (!document.hidden && !loading) timer = setTimeout(refresh, due - Date.now());
}

document.addEventListener("visibilitychange", schedule);
