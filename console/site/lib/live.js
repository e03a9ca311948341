// Answers that keep themselves fresh. A page calls `live` while it is drawn; whatever the last
// drawing asked for is fetched again in its time, and the rest is dropped.

import { address, Problem, request } from "./api.js";
import { redraw } from "./dom.js";

/** @import { Query } from "./place.js" */
/** @template T @typedef {{ data?: T, error?: Problem }} Live */
/** @typedef {Live<unknown> & { every: number, askedAt: number, turn?: object }} Entry */

export const OFTEN = 2000;
export const SELDOM = 15_000;
export const ONCE = Number.POSITIVE_INFINITY;
const RETRY_MS = 3000;
const HEARTBEAT = "/api/whoami";
const HEARTBEAT_PATIENCE_MS = 8000;

/** @type {Map<string, Entry>} */
let entries = new Map();
/** @type {Map<string, Entry>} */
let previous = new Map();

export const contact = { isLost: false, lastAt: 0 };

/**
 * @template {keyof Api.Gets} P
 * @param {P} path @param {Query} values @param {number} every In milliseconds.
 */
export function live(path, values = {}, every = OFTEN) {
  const url = address(path, values);
  const entry = entries.get(url) ?? previous.get(url) ?? { every, askedAt: 0 };
  entry.every = entries.has(url) ? Math.min(entry.every, every) : every;
  entries.set(url, entry);
  return /** @type {Live<Api.Gets[P]>} */ (entry);
}

/** Who is signed in, and where. */
export const identity = () => live(HEARTBEAT).data;
export const mayChange = () => identity()?.role === "admin";

/** @param {() => void} draw */
export function watching(draw) {
  [previous, entries] = [entries, new Map()];
  draw();
  previous.clear();
  poll();
}

/** After a change. An answer that is on its way may be from before it. */
export function refresh() {
  for (const [url, entry] of entries) ask(url, entry);
}

export function poll() {
  for (const [url, entry] of entries) {
    // The title of a hidden tab still counts the alerts.
    if (document.hidden && url !== address("/api/alerts")) continue;
    const mayPass = entry.error && (entry.error.status === 0 || entry.error.status >= 500);
    const wait = mayPass ? RETRY_MS : entry.every;
    // Counted in whole periods, so that the figures on a page change together.
    const isDue = Math.floor(Date.now() / wait) !== Math.floor(entry.askedAt / wait);
    if (!entry.turn && (isDue || !entry.askedAt)) ask(url, entry);
  }
}

/** @param {string} url @param {Entry} entry */
async function ask(url, entry) {
  const turn = {};
  const isHeartbeat = url === address(HEARTBEAT);
  entry.turn = turn;
  /** @type {Live<unknown>} */
  let outcome;
  try {
    const response = await request(url, isHeartbeat ? { patience: HEARTBEAT_PATIENCE_MS } : {});
    outcome = { data: await response.json(), error: undefined };
  } catch (error) {
    outcome = { error: error instanceof Problem ? error : new Problem(0, "the answer broke off") };
    if (outcome.error?.status === 404) outcome.data = undefined;
  }
  if (entry.turn !== turn) return;
  Object.assign(entry, outcome, { turn: undefined, askedAt: Date.now() });
  if (isHeartbeat) contact.isLost = outcome.error?.status === 0;
  if (!outcome.error) contact.lastAt = Date.now();
  redraw();
}
