import { h } from "../lib/dom.js";
import { live, SELDOM } from "../lib/live.js";
import { here, href } from "../lib/place.js";
import { supplierChooser } from "../parts/controls.js";
import { card, empty, heading, loaded, muted, notice } from "../parts/layout.js";
import { party, stateBadge } from "../parts/messages.js";
import { filterBox, names, table, times } from "../parts/table.js";

export function unmatchedPage() {
  const answer = live(
    "/api/receipts/unmatched",
    { supplier: here().query.supplier, limit: 100 },
    SELDOM,
  );
  const advised = answer.data?.receipts.filter((it) => it.advice) ?? [];
  const advice = new Set(advised.map((it) => `${it.supplier}: ${it.advice}`));
  return [
    heading(
      "Unmatched receipts",
      "Suppliers' receipts that waited for a message and matched none.",
    ),
    [...advice].map((text) => notice("warn", text)),
    card(
      { title: "Latest", actions: [supplierChooser(), filterBox("receipts", "Filter")] },
      loaded(answer, list),
    ),
  ];
}

/** @param {{ receipts: Api.Stray[] }} data */
function list({ receipts }) {
  /** @param {Api.Stray} receipt */
  const handset = ({ number }) =>
    number
      ? h("a", { href: href(["messages"], { q: number }), title: "Its messages" }, party(number))
      : muted();
  return table({
    id: "receipts",
    rows: receipts,
    key: (it) => `${it.time} ${it.ids}`,
    columns: [
      times("Time", (it) => it.time),
      names("Supplier", (it) => it.supplier),
      { title: "Id", value: (it) => it.ids.join(", "), style: "code minor" },
      { title: "Handset", value: (it) => it.number, cell: handset, style: "minor" },
      {
        title: "Says",
        value: (it) => it.state,
        cell: (it) => it.state && stateBadge(it.state),
        style: "minor",
      },
      { title: "As it came", value: (it) => it.raw, style: "code prose" },
    ],
    none: empty(
      "check",
      "Every receipt has matched",
      "One that matches nothing shows here after its wait of some minutes, with the setting that would have matched it.",
    ),
  });
}
