// Requests to the admin API.

import { capital } from "./format.js";
import { queryString } from "./place.js";
import { forget, token } from "./session.js";

/** @import { Query } from "./place.js" */

/** Longer than the node itself waits for a queue to answer. */
const PATIENCE_MS = 30_000;
const PATIENCE_WITH_CHANGES_MS = 110_000;

export class Problem extends Error {
  /** @param {number} status 0 if the node did not answer. @param {string} detail */
  constructor(status, detail) {
    super(capital(detail));
    this.status = status;
  }
}

/** Fills in `{name}` from `values`, and makes a query of the rest. @param {string} path @param {Query} values */
export function address(path, values = {}) {
  const rest = { ...values };
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
    delete rest[name];
    return encodeURIComponent(values[name] ?? "");
  });
  // Relative, so that a proxy may put the console under a path.
  return `.${filled}${queryString(rest)}`;
}

/**
 * @param {string} url
 * @param {{ body?: object, bearer?: string | null, patience?: number }} options
 */
export async function request(url, { body, bearer = token(), patience = PATIENCE_MS } = {}) {
  const silence = new Problem(
    0,
    `the node did not answer${body ? ", so this may or may not have been done" : ""}`,
  );
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: {
      authorization: `Bearer ${bearer}`,
      ...(body && { "content-type": "application/json" }),
    },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(patience),
  }).catch(() => Promise.reject(silence));
  if (response.ok) return response;
  if (response.status === 401 && bearer === token()) forget();
  const problem = await response.json().catch(() => null);
  if (problem?.detail) throw new Problem(response.status, problem.detail);
  // Every error of ours has a detail, so a proxy has answered in the node's place.
  if (response.status >= 500) throw silence;
  throw new Problem(response.status, `the answer was HTTP ${response.status}`);
}

/**
 * @template {keyof Api.Posts} P
 * @param {P} path @param {object} body @param {Query} [values]
 * @returns {Promise<Api.Posts[P]>}
 */
export async function post(path, body, values) {
  const options = { body, patience: PATIENCE_WITH_CHANGES_MS };
  return (await request(address(path, values), options)).json();
}

/** A plain link would lack the token. @param {string} path @param {Query} values */
export async function download(path, values) {
  const response = await request(address(path, values));
  const disposition = response.headers.get("content-disposition") ?? "";
  const link = document.createElement("a");
  link.download = /filename="([^"]*)"/.exec(disposition)?.[1] ?? "";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), PATIENCE_MS);
}
