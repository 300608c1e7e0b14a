// Puts numbers and times into words.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export const count = (n) => whole.format(n);
const rate = (n) => (n > 0 && n < 0.1 ? "<0.1" : (n < 100 ? tenths : whole).format(n));
export const pace = (perSecond) => (perSecond > 0 && perSecond < 1 ? `${rate(perSecond * 60)}/min` : `${rate(perSecond)}/s`);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// The API's messages start in lower case. One that starts with a field's path or with "hookd" keeps it.
export const sentence = (text) => (/^(?!hookd)[a-z]+ /.test(text) ? capital(text) : text).replace(/([^.?!])$/, "$1.");

// Puts each known handle in place of its DID, in an account, a set's name or a URI.
export const withHandles = (text, handles = {}) => text.replace(/did:[a-z]+:[\w.:%-]+/g, (did) => handles[did] ?? did);

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(n || 1) / 10));
  return `${tenths.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];

export function duration(ms, format = tenths) {
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, "ms"];
  return `${format.format(ms / size)}\u00a0${unit}`;
}

export const age = (time) => duration(Math.max(1000, Date.now() - new Date(time)), whole);
export const ago = (time) => (Date.now() - new Date(time) < 2000 ? "just now" : `${age(time)} ago`);

export function until(time) {
  const ms = new Date(time) - Date.now();
  return ms < 1000 ? "now" : `in ${duration(ms, whole)}`;
}

export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

// The value of a datetime-local input.
export function localTime(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
