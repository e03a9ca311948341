import { h } from "../lib/dom.js";
import { duration, words } from "../lib/format.js";
import { href } from "../lib/place.js";
import { chosen, segments } from "../parts/controls.js";
import { card, empty, heading, loaded, muted } from "../parts/layout.js";
import { figures, filterBox, table } from "../parts/table.js";
import { breakdown, commonest, deliveryColumn, range, topErrors } from "../parts/traffic.js";

/** Each breakdown's page for one row, and its word for a row with no name. @type {Record<string, [string, string]>} */
const KINDS = {
  customer: ["customers", "No customer"],
  supplier: ["suppliers", "Never routed"],
  country: ["delivery", "No country"],
};

export function deliveryPage() {
  const period = range("1h");
  const by = chosen("by", Object.keys(KINDS), "country");
  const [page = "", nameless] = KINDS[by] ?? [];
  /** @param {Api.Slice} row */
  const link = ({ name, label }) => {
    if (!name) return muted(nameless);
    const address = href([page, name], { range: period.window });
    return [h("a", { href: address }, label ?? name), label && muted(` +${name}`)];
  };
  /** @param {{ rows: Api.Slice[] }} data */
  const list = ({ rows }) =>
    table({
      id: "delivery",
      rows,
      key: (it) => it.name,
      columns: [
        {
          title: words(by),
          value: (it) => `${it.label ?? ""} ${it.name}`,
          cell: link,
          style: "prose",
        },
        figures("Accepted", (it) => it.accepted),
        figures("Delivered", (it) => it.ended.delivered, { style: "minor" }),
        figures("Failed", (it) => it.failed, { style: "minor" }),
        deliveryColumn((it) => it),
        figures("Median", (it) => it.receipt_latency?.p50_ms, { format: duration, style: "minor" }),
        figures("p95", (it) => it.receipt_latency?.p95_ms, { format: duration, style: "minor" }),
        { title: "Top error", cell: (it) => commonest(it.errors), style: "minor" },
      ],
      none: empty(
        "pulse",
        "No traffic",
        `Nothing was sent in ${period.words}. Try a longer range.`,
      ),
    });
  const kinds = segments(
    "by",
    "Break down by",
    Object.keys(KINDS).map((it) => [it, words(it)]),
    by,
  );
  return [
    heading("Delivery", "How much arrives, how soon, and why the rest does not.", period.control),
    card(
      { title: `By ${by}`, actions: [kinds, filterBox("delivery", "Filter")] },
      loaded(breakdown(by, period), list),
    ),
    topErrors(period),
  ];
}
