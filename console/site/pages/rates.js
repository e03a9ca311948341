import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { live, OFTEN } from "../lib/live.js";
import { href } from "../lib/place.js";
import { card, empty, heading, loaded, muted, notice } from "../parts/layout.js";
import { awaitsDecision, sheetBadge } from "../parts/sheets.js";
import { figures, filterBox, table, times } from "../parts/table.js";

/** @typedef {Api.Sheet & { side: string, name: string }} Row */

/** @param {Row} row */
const address = ({ side, name, number }) => href(["rates", side, name, String(number)]);

/** @type {import("../parts/table.js").Column<Row>[]} */
const COLUMNS = [
  { title: "File", value: (it) => it.file, cell: (it) => h("a", { href: address(it) }, it.file) },
  {
    title: "Account",
    value: (it) => it.name,
    cell: (it) => [it.name, h("span.muted.minor", ` ${it.side}`)],
  },
  { title: "State", value: (it) => it.state, cell: sheetBadge },
];

export function ratesPage() {
  const answer = live("/api/rates", {}, 3 * OFTEN);
  const rows = (answer.data ?? [])
    .flatMap(({ side, name, sheets }) => sheets.map((sheet) => ({ side, name, ...sheet })))
    .sort((a, b) => b.received_at.localeCompare(a.received_at));
  const faults = answer.data?.filter((it) => it.folder_fault);
  return [
    heading(
      "Rate sheets",
      "Partners' price lists. One that looks wrong is held, and the old prices stay until you decide.",
    ),
    faults?.map((it) =>
      notice("bad", `The folder of ${it.side} ${it.name} cannot be read: ${it.folder_fault}`),
    ),
    card(
      "Awaiting a decision",
      loaded(answer, () => held(rows.filter(awaitsDecision))),
    ),
    card(
      { title: "Decided", actions: filterBox("sheets", "Filter sheets") },
      loaded(answer, () => decided(rows.filter((it) => !awaitsDecision(it)))),
    ),
  ];
}

/** @param {Row[]} rows */
function held(rows) {
  return table({
    id: "held",
    rows,
    key: address,
    columns: [
      ...COLUMNS,
      {
        title: "Why",
        cell: (it) => it.reasons.map((reason) => h("div", capital(reason))),
        style: "prose minor",
      },
      times("Received", (it) => it.received_at, "minor"),
      {
        title: "Actions",
        cell: (it) => h("a.button.small", { href: address(it) }, "Review"),
        style: "buttons minor",
      },
    ],
    none: empty(
      "check",
      "Nothing to decide",
      "A sheet that passes its checks is applied by itself.",
    ),
  });
}

/** @param {Row[]} rows */
function decided(rows) {
  return table({
    id: "sheets",
    rows,
    key: address,
    columns: [
      ...COLUMNS,
      figures("Destinations", (it) => it.counts?.after, { style: "minor" }),
      { title: "Came by", cell: (it) => muted(it.origin), style: "minor" },
      times("Received", (it) => it.received_at, "minor"),
    ],
    none: empty(
      "sheet",
      "No sheets yet",
      "Load one with ",
      h("code", "smsluice rates import"),
      ", or give an account a folder to watch.",
    ),
  });
}
