// Numbers, times and words for people. Times are in the browser's zone.

export const NONE = "–";

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
/** @type {[string, number][]} */
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
];

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export function count(value) {
  return typeof value === "number" ? whole.format(value) : NONE;
}

/** Three digits at most, such as "12.3K". @param {Figure} value */
export function compact(value) {
  return typeof value === "number" ? brief.format(value) : NONE;
}

/** Such as "1 route" or "2 routes". @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** Rounded down, so that only a perfect share reads 100%. @param {Figure} share */
export function percent(share) {
  if (typeof share !== "number") return NONE;
  return `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(share === 1 || share === 0 ? 0 : 1)}%`;
}

/** @param {Figure} ms */
export function duration(ms) {
  if (typeof ms !== "number") return NONE;
  if (ms < 1000) return `${Math.round(ms * 10) / 10} ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(2))} s`;
  const first = UNITS.findIndex(([, size]) => ms >= size);
  let rest = ms;
  const words = UNITS.slice(first, first + 2).map(([unit, size]) => {
    const amount = Math.floor(rest / size);
    rest -= amount * size;
    return amount ? `${amount} ${unit}` : "";
  });
  return words.join(" ").trim();
}

/** @param {Figure} value */
export function bytes(value) {
  if (typeof value !== "number") return NONE;
  const power = Math.min(4, Math.floor(Math.log2(value || 1) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${Number((value / 1024 ** power).toFixed(1))} ${unit}`;
}

/** Such as "2027-01-04 17:00:00.412". @param {string | number} time */
function local(time) {
  const date = new Date(time);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, -1).replace("T", " ");
}

/** @param {string | number} time */
export const day = (time) => local(time).slice(0, 10);
/** @param {string | number} time */
export const clock = (time) => local(time).slice(11, 19);
/** @param {string | number} time */
export const preciseClock = (time) => local(time).slice(11);
/** @param {string | number} time */
export const moment = (time) => local(time).slice(0, 19);

/** @param {string | number} time */
export function ago(time) {
  const ms = Date.now() - new Date(time).getTime();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? [];
  if (!size || (ms < 0 && ms > -5000)) return "just now";
  const span = `${Math.floor(Math.abs(ms) / size)} ${unit}`;
  return ms > 0 ? `${span} ago` : `in ${span}`;
}

/**
 * Works on the digits, since a float would round them.
 * @param {string | null | undefined} amount @param {string | null} [currency]
 * @param {number} places The fewest to show after the point.
 */
export function money(amount, currency, places = 2) {
  if (!amount) return NONE;
  const [units = "", fraction = ""] = amount.split(".");
  const grouped = units.replace(/\B(?=(\d{3})+$)/g, ",").replace("-", "−");
  return `${grouped}.${fraction.padEnd(places, "0")} ${currency ?? ""}`.trim();
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** "no_route" becomes "No route". @param {string} word */
export function words(word) {
  return capital(word.replaceAll("_", " "));
}

/** @template T @param {T[]} items @param {(item: T) => Figure} figure */
export function sum(items, figure) {
  return items.reduce((total, item) => total + (figure(item) ?? 0), 0);
}

/** @template T @param {T[]} items @param {(item: T) => Figure} figure */
export function greatest(items, figure) {
  const known = items.map(figure).filter((value) => typeof value === "number");
  return known.length ? known.reduce((a, b) => Math.max(a, b)) : null;
}
