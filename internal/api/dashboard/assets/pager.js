// Walks one of the API's lists a page at a time.

import { call } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./live.js";

const pageSize = 20;

export class Pager {
  items; // undefined until the first page has come
  #cursors = []; // of the pages after the first, up to this one
  #next;
  #moving = false;

  constructor(path, field) {
    Object.assign(this, { path, field });
  }

  get onFirstPage() {
    return this.#cursors.length === 0;
  }

  // With hold, the page that is showing stays as it is.
  async load(signal, hold) {
    if (hold && this.items && !this.#moving) return;
    const query = new URLSearchParams({ limit: pageSize });
    if (!this.onFirstPage) query.set("cursor", this.#cursors.at(-1));
    const page = await call("GET", `${this.path}?${query}`, { signal });
    this.items = page[this.field];
    this.#next = page.cursor;
    this.#moving = false;
  }

  rewind() {
    this.#cursors = [];
    this.#moving = true;
  }

  controls(back, forward) {
    if (this.onFirstPage && !this.#next) return null;
    return h("nav.pager", { "aria-label": "Pages" },
      h("span.muted", `Page ${this.#cursors.length + 1}`),
      this.#step(back, !this.onFirstPage, () => this.#cursors.pop()),
      this.#step(forward, this.#next, () => this.#cursors.push(this.#next)));
  }

  // A disabled button would drop the focus, so the one at an end only looks disabled.
  #step(label, possible, move) {
    const onclick = () => {
      if (!possible || this.#moving) return;
      move();
      this.#moving = true;
      refresh();
    };
    return h("button.button", { onclick, "aria-disabled": String(!possible) }, label);
  }
}
