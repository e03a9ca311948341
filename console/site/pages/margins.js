import { h } from "../lib/dom.js";
import { count, counted, percent, words } from "../lib/format.js";
import { live, SELDOM } from "../lib/live.js";
import { here } from "../lib/place.js";
import { chosen, customerChooser, segments, supplierChooser } from "../parts/controls.js";
import { amount, card, empty, heading, loaded, tiles } from "../parts/layout.js";
import { amounts, figures, filterBox, names, table } from "../parts/table.js";

const DAY_MS = 86_400_000;
/** @type {[string, string][]} */
const SPANS = [
  ["1", "Today"],
  ["7", "7d"],
  ["30", "30d"],
  ["365", "Year"],
];
/** @type {Record<string, import("../parts/table.js").Column<Api.Margin>>} */
const KINDS = {
  customer: names("Customer", (it) => it.customer),
  supplier: names("Supplier", (it) => it.supplier),
  day: { title: "Day", value: (it) => it.day },
};

export function marginsPage() {
  const { customer, supplier } = here().query;
  const days = chosen(
    "days",
    SPANS.map(([value]) => value),
    "30",
  );
  const by = chosen("by", Object.keys(KINDS), "customer");
  const from = new Date(Date.now() - (Number(days) - 1) * DAY_MS).toISOString().slice(0, 10);
  const answer = live("/api/margins", { from, by, customer, supplier }, SELDOM);
  const kinds = segments(
    "by",
    "Break down by",
    Object.keys(KINDS).map((it) => [it, words(it)]),
    by,
  );
  /** @param {{ rows: Api.Margin[] }} data */
  const list = ({ rows }) =>
    table({
      id: "margins",
      rows,
      key: (it) => `${it.day} ${it.customer} ${it.supplier} ${it.currency} ${it.cost_currency}`,
      columns: [
        KINDS[by] ?? { title: "" },
        figures("Messages", (it) => it.messages, { style: "minor" }),
        figures("Refunded", (it) => it.refunded, { style: "minor" }),
        amounts("Revenue", (it) => [it.revenue, it.currency]),
        amounts("Cost", (it) => [it.cost, it.cost_currency], "minor"),
        amounts("Margin", (it) => [it.margin, it.currency]),
        figures("Of revenue", share, { format: percent, style: "minor" }),
      ],
      none: empty(
        "bars",
        "Nothing priced in this time",
        "A message counts once it has ended, if its customer has ",
        h("code", "prices"),
        " or its supplier has ",
        h("code", "costs"),
        ".",
      ),
    });
  return [
    heading(
      "Margins",
      "Revenue and cost of the messages that have ended, by UTC day. Currencies are never added together.",
      segments("days", "Time range", SPANS, days),
    ),
    h("div.filters", customerChooser(), supplierChooser()),
    answer.data?.totals.map(totals),
    card(
      { title: `By ${by}`, actions: [kinds, filterBox("margins", "Filter")] },
      loaded(answer, list),
    ),
  ];
}

/** Only for show, so a float will do. @param {Api.Margin} row */
function share({ margin, revenue }) {
  return margin && Number(revenue) ? Number(margin) / Number(revenue) : null;
}

/** @param {Api.Margin} it */
function totals(it) {
  const why = it.revenue && it.cost ? "the currencies differ" : "a price or a cost is missing";
  return tiles(
    { label: "Revenue", value: amount(it.revenue, it.currency), note: counted(it.parts, "part") },
    { label: "Cost", value: amount(it.cost, it.cost_currency) },
    {
      label: "Margin",
      value: amount(it.margin, it.currency),
      note: it.margin ? `${percent(share(it))} of revenue` : why,
      tone: it.margin?.startsWith("-") && "bad",
    },
    { label: "Messages", value: count(it.messages), note: `${count(it.refunded)} refunded` },
  );
}
