// What suppliers' and customers' pages share: standing, binds, refusals and backlog.

import { h } from "../lib/dom.js";
import { count, duration, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { badge, card, empty, facts, muted, padded, when } from "./layout.js";
import { figures, table, times } from "./table.js";

/** @import { Tone } from "./layout.js" */
/** @import { Column } from "./table.js" */

/** @type {Record<string, Tone>} */
const TONES = { up: "good", bound: "good", failing: "warn", down: "bad", full: "bad" };
const OLD_MS = 60_000;

/** @param {string} word */
export const standing = (word) => badge(TONES[word] ?? "plain", words(word));

/** @param {Api.Supplier} supplier */
export function supplierStanding(supplier) {
  return [standing(supplier.standing), supplier.is_paused && [" ", badge("warn", "Paused")]];
}

/** Every message in a queue. @param {Api.Depth | null} queue */
export function depth(queue) {
  return queue && queue.waiting + queue.scheduled + queue.retrying + queue.in_flight;
}

/** @template R @param {(row: R) => Api.Depth | null} queue @returns {Column<R>} */
export function oldestColumn(queue, style = "") {
  /** @param {number} ms */
  const format = (ms) => h("span", { class: ms >= OLD_MS && "warn" }, duration(ms));
  return figures("Oldest", (row) => queue(row)?.oldest_ms, { format, style });
}

/** @param {string} label @param {number | null} messages @param {number | null} [oldest] */
export function queueTile(label, messages, oldest = null) {
  return {
    label,
    value: count(messages),
    note: oldest === null ? messages !== null && "nothing waits" : `oldest ${duration(oldest)}`,
    tone: (oldest ?? 0) >= OLD_MS && /** @type {Tone} */ ("warn"),
  };
}

/** @type {Column<Api.Supplier | Api.Customer>} */
export const REFUSAL_COLUMN = {
  title: "Last refusal",
  value: (it) => it.last_refusal?.at,
  cell: ({ last_refusal: it }) =>
    it ? h("span.clipped", { title: it.why }, when(it.at), muted(` · ${it.why}`)) : muted(),
  style: "minor",
};

/** @param {Api.Refusal | null} refusal */
export function refusalFact(refusal) {
  if (!refusal) return muted("None");
  return [words(refusal.what), ", ", when(refusal.at), ": ", refusal.why];
}

/** A node's host name, which says more than its id. @param {string | null} id */
export function nodeName(id) {
  const nodes = live("/api/status").data?.nodes ?? [];
  const host = nodes.find((node) => node.id === id)?.host;
  const isShared = nodes.some((node) => node.host === host && node.id !== id);
  return host && isShared ? `${host} (${id?.slice(0, 6)})` : (host ?? id);
}

/** @param {Api.Bind[]} binds @param {string} advice For when there is none. @param {Parameters<typeof facts>[0]} about */
export function connectionCard(binds, advice, about) {
  return card(
    "Connection",
    padded(facts(about)),
    table({
      id: "binds",
      rows: binds,
      columns: [
        { title: "Bind", value: (it) => words(it.mode) },
        { title: "Peer", value: (it) => it.peer, style: "code" },
        { title: "Node", value: (it) => nodeName(it.node), style: "minor" },
        times("Since", (it) => it.since),
      ],
      none: empty("supplier", "No binds", advice),
    }),
  );
}

/** @param {number | null} rate */
export const rateLimit = (rate) => (rate ? `${count(rate)} parts a second` : "None");
