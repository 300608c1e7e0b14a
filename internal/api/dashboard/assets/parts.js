// The small pieces that every page is made of. A tone is good, warn, bad, info or idle.

import { h } from "./dom.js";
import { ago, moment, sentence } from "./format.js";

export const badge = (tone, text) => h("span.badge", { "data-tone": tone }, text);

export function button(label, onclick, look = "plain") {
  return h(`button.button.${look}`, { type: "button", onclick }, label);
}

export const linkButton = (label, href, look = "plain") => h(`a.button.${look}`, { href }, label);

export const backLink = (label, href) => h("a.back", { href }, `← ${label}`);

export function card(title, aside, ...body) {
  return h("section.card", { "aria-label": title, "data-key": title, tabindex: -1 }, h("header", h("h2", title), aside), body);
}

// The text may be a list of lines.
export function notice(tone, title, text, action) {
  return h("div.notice", { "data-tone": tone, role: "status" }, h("div", h("strong", title), [text].flat().map((line) => line && h("p", line))), action);
}

export const empty = (title, text, action) => h("div.empty", h("strong", title), h("p", text), action);

export const skeleton = () => h("div.skeleton", { role: "img", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

// Lists each [term, description] that has a description.
export function facts(...pairs) {
  return h("dl.facts", pairs.map(([term, description]) => description && h("div", h("dt", term), h("dd", description))));
}

// An event's time is the upstream's, so it may be missing or one that Date cannot read.
export function when(time) {
  return Number.isNaN(Date.parse(time)) ? time : h("time", { datetime: time, title: moment(time) }, ago(time));
}

export const block = (label, ...content) => h("figure", h("figcaption", label), h("pre", { tabindex: 0 }, content));

export const complain = (error) => toast(sentence(error.message), "bad");

export function toast(text, tone = "good") {
  const element = h("div.toast", { "data-tone": tone }, text);
  document.querySelector("#toasts").replaceChildren(element);
  setTimeout(() => element.remove(), tone === "bad" ? 12_000 : 5000);
}
