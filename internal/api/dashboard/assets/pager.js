// Walks one of the API's lists a page at a time. The address holds the cursors that led to the page, so that
// Back, Previous, a reload and a copied link all work.

import { address, hrefWithQuery } from "./address.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";

const pageSize = 20;

const cursors = () => address().query.getAll("after");

export class Pager {
  answer; // undefined until the first page has come
  #target; // what answer is the answer to
  #cursors = []; // those that led to answer

  // The parameters are those of the address that the API is given too.
  constructor(path, field, parameters = []) {
    Object.assign(this, { path, field, parameters });
  }

  get items() {
    return this.answer?.[this.field];
  }

  get onFirstPage() {
    return this.#cursors.length === 0;
  }

  // With hold, the page that is showing stays as it is.
  async load(signal, hold) {
    const query = new URLSearchParams([...address().query].filter(([name]) => this.parameters.includes(name)));
    const wanted = cursors();
    query.set("limit", pageSize);
    if (wanted.length) query.set("cursor", wanted.at(-1));
    const target = `${this.path}?${query}`;
    if (hold && target === this.#target) return;
    this.answer = await call("GET", target, { signal });
    this.#target = target;
    this.#cursors = wanted;
  }

  controls(back = "Previous", forward = "Next") {
    const { cursor, total } = this.answer ?? {};
    if (this.onFirstPage && !cursor) return null;
    const pages = total ? ` of ${count(Math.ceil(total / pageSize))}` : "";
    return h("nav.pager", { "aria-label": "Pages" },
      h("span.muted", `Page ${this.#cursors.length + 1}${pages}`),
      step(back, !this.onFirstPage && this.#cursors.slice(0, -1)),
      step(forward, cursor && [...this.#cursors, cursor]));
  }
}

function step(label, cursors) {
  if (!cursors) return h("a.button", { role: "link", "aria-disabled": "true" }, label);
  const { query } = address();
  query.delete("after");
  for (const cursor of cursors) query.append("after", cursor);
  return h("a.button", { href: hrefWithQuery(query), onclick: goToFirstRow }, label);
}

// The next page may be shorter, and would otherwise leave the reader looking at whatever is below the list.
function goToFirstRow({ target }) {
  const card = target.closest(".card");
  card.focus({ preventScroll: true });
  card.scrollIntoView();
}
