// Shows what the form would match and send, as it is typed. It first has the form checked, and then listens.

import { call } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { inPageWords } from "../labels.js";
import { draw } from "../live.js";
import { faultOf } from "../notes.js";
import { badge, button, card, empty } from "../parts.js";
import { eventRow } from "../subscription/events.js";
import { requestView } from "./request.js";

const typingPauseMs = 900;
const listenMs = 60_000;
const mostEvents = 8;
const mostCalls = 6; // Each looks up the form's handles and loads its sets again.

export class Preview {
  #read;
  #showNotes;
  #asked; // the request that is being previewed, as JSON
  #timer;
  #running;
  #state = "empty"; // or checking, listening, stopped or failed
  #problem;
  #warnings = []; // those that are about no field of the form
  #format;
  #events = []; // newest first
  #handles = {};
  #request; // the newest

  // read gives the request, or undefined while the form lacks too much. showNotes returns the notes that have no field.
  constructor(read, showNotes) {
    this.#read = read;
    this.#showNotes = showNotes;
  }

  // Starts again if the form has changed in a way that matters here.
  follow() {
    const request = this.#read();
    if (JSON.stringify(request) === this.#asked) return;
    this.stop();
    this.#asked = JSON.stringify(request);
    this.#clear(request ? "checking" : "empty");
    if (request) this.#timer = setTimeout(() => this.#run(request), typingPauseMs);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#running?.abort();
    this.#asked = "";
  }

  #clear(state) {
    this.#state = state;
    this.#events = [];
    this.#warnings = [];
    this.#request = undefined;
  }

  async #run(request) {
    const { signal } = (this.#running = new AbortController());
    const ask = (more) => call("POST", "preview", { body: { ...request, ...more }, signal });
    this.#format = request.format;
    this.#clear("checking");
    draw();
    try {
      this.#warn((await ask({ seconds: 0 })).warnings);
      this.#state = "listening";
      await this.#listen(ask);
      this.#state = "stopped";
    } catch (error) {
      if (signal.aborted) return;
      this.#state = "failed";
      this.#problem = this.#showNotes("bad", [faultOf(error)]).length ? inPageWords(error.message) : "Something in the form needs fixing first.";
    }
    draw();
  }

  // hookd answers when it has the events that it was asked for, so asking for one shows it at once.
  async #listen(ask) {
    const end = Date.now() + listenMs;
    let next = { seconds: 5, limit: 1 }; // The first is short, to learn soon of a stream that is down.
    for (let calls = 0; calls < mostCalls && this.#events.length < mostEvents && Date.now() < end; calls++) {
      draw();
      const { events, requests, handles, seconds, warnings } = await ask(next);
      this.#events.unshift(...events.toReversed());
      this.#request = requests?.at(-1) ?? this.#request;
      Object.assign(this.#handles, handles);
      this.#warn(warnings);
      const busy = events.length > 0 && seconds < 1;
      next = busy ? { seconds: 3, limit: mostEvents - this.#events.length } : { seconds: 28, limit: 1 };
    }
  }

  #warn(warnings) {
    this.#warnings = this.#showNotes("warn", warnings);
  }

  view() {
    const again = button("Listen again", () => this.#run(this.#read()), "inline");
    const aside = { checking: badge("idle", "Checking"), listening: badge("good", "Listening"), stopped: again, failed: again }[this.#state];
    const warnings = this.#warnings.map(({ message }) => h("p.padded.flag", inPageWords(message)));
    return h("aside.preview", card("Preview", aside, h("div", { role: "status" }, warnings, this.#summary()), this.#events.length > 0 && this.#matches()));
  }

  #summary() {
    if (this.#state === "failed") return empty("No preview", this.#problem);
    if (this.#events.length) return h("p.padded.muted", `${plural(this.#events.length, "event")} would have matched. Nothing was sent.`);
    if (this.#state === "empty") return empty("Nothing to preview yet", "Say what you want to hear about, and matching events appear here as they happen.");
    if (this.#state === "stopped") return empty("Nothing matched in a minute", "That is usual for a quiet account or a rare word. The subscription will wait for as long as it takes.");
    return empty("Waiting for a match", "Only new events can be seen. To try it, post something that fits.");
  }

  #matches() {
    return [
      h("div.padded", this.#request ? requestView(this.#request, this.#format) : this.#format && h("p.muted", "None of these would make a request in this format.")),
      h("div.rows", this.#events.map((event) => eventRow(event, this.#handles))),
    ];
  }
}
