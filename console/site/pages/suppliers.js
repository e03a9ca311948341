import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { href } from "../lib/place.js";
import {
  depth,
  nodeName,
  oldestColumn,
  REFUSAL_COLUMN,
  supplierStanding,
} from "../parts/accounts.js";
import { card, empty, heading, loaded, muted } from "../parts/layout.js";
import { figures, filterBox, names, table } from "../parts/table.js";
import { countsByName, deliveryColumn, range } from "../parts/traffic.js";

export const NO_SUPPLIERS = empty(
  "supplier",
  "No suppliers yet",
  "Add one in the ",
  h("a", { href: href(["catalogue"]) }, "catalogue"),
  ".",
);

export function suppliersPage() {
  const period = range("1h");
  const counts = countsByName("supplier", period);
  const answer = live("/api/suppliers");
  /** @param {{ suppliers: Api.Supplier[] }} data */
  const list = ({ suppliers }) =>
    table({
      id: "suppliers",
      rows: suppliers,
      key: (it) => it.name,
      columns: [
        names("Supplier", (it) => it.name),
        { title: "Link", value: (it) => it.standing, cell: supplierStanding },
        {
          title: "Binds",
          value: (it) => it.binds.length,
          cell: (it) => [it.binds.length, muted(` of ${it.wanted_binds}`)],
          style: "number minor",
        },
        { title: "Node", value: (it) => nodeName(it.node), style: "minor" },
        figures("Queued", (it) => depth(it.queue)),
        oldestColumn((it) => it.queue, "minor"),
        figures("Sent", (it) => counts.get(it.name)?.sent ?? 0, { style: "minor" }),
        deliveryColumn((it) => counts.get(it.name)),
        REFUSAL_COLUMN,
      ],
      none: NO_SUPPLIERS,
    });
  return [
    heading("Suppliers", `Links and queues now, and traffic in ${period.words}.`, period.control),
    card(
      {
        title: "All suppliers",
        note: answer.data?.suppliers.length,
        actions: filterBox("suppliers", "Filter suppliers"),
      },
      loaded(answer, list),
    ),
  ];
}
