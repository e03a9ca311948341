import { h } from "../lib/dom.js";
import { moment, words } from "../lib/format.js";
import { live, SELDOM } from "../lib/live.js";
import { here } from "../lib/place.js";
import { pager } from "../parts/controls.js";
import { badge, card, empty, heading, loaded } from "../parts/layout.js";
import { filterBox, table } from "../parts/table.js";

/** @type {Record<string, import("../parts/layout.js").Tone>} */
const TONES = { done: "good", refused: "warn", failed: "bad" };

export function auditPage() {
  const answer = live("/api/audit", { before: here().query.before }, SELDOM);
  return [
    heading("Audit trail", "Every change made through the console, the command line or the API."),
    card(
      { title: "Changes", actions: filterBox("audit", "Filter this page") },
      loaded(answer, list),
    ),
  ];
}

/** @param {Api.Gets["/api/audit"]} page */
function list({ entries, next }) {
  const rows = table({
    id: "audit",
    rows: entries,
    key: (it) => it.id,
    columns: [
      { title: "Time", value: (it) => moment(it.at), style: "minor" },
      {
        title: "Change",
        value: (it) => `${it.action} ${it.detail}`,
        cell: (it) => [
          h("div.id", it.action),
          h("div.muted", it.detail),
          h("small.narrow", moment(it.at)),
        ],
        style: "prose",
      },
      { title: "By", value: (it) => `${words(it.role)} at ${it.from ?? it.host}`, style: "minor" },
      {
        title: "Outcome",
        value: (it) => it.outcome,
        cell: (it) => badge(TONES[it.outcome] ?? "plain", words(it.outcome)),
      },
    ],
    none: empty(
      "clock",
      "No changes yet",
      "Pauses, moves, payments and catalogue changes are listed here.",
    ),
  });
  return [rows, pager(next)];
}
