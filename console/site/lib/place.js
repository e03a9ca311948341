// Where the user is. All of it is in the URL, such as `#/suppliers/carrier?range=1h`, so that a
// link shows someone else the same thing.

import { redraw } from "./dom.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** @param {Query} query Empty values are left out. */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return text && `?${text}`;
}

/** @param {string[]} path @param {Query} query */
export function href(path, query = {}) {
  return `#/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/** @returns {{ path: string[], query: Record<string, string | undefined> }} */
export function here() {
  const [, path = "", query] = /^#?\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return {
    path: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** @param {string[]} path @param {Query} query */
export function go(path, query = {}) {
  location.hash = href(path, query);
}

/** Changes the page's options, without a step in the browser's history. @param {Query} change */
export function adjust(change) {
  const { path, query } = here();
  history.replaceState(null, "", href(path, { ...query, ...change }));
  redraw();
}
