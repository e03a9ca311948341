import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { href } from "../lib/place.js";
import { depth, oldestColumn, REFUSAL_COLUMN, standing } from "../parts/accounts.js";
import { card, empty, heading, loaded } from "../parts/layout.js";
import { figures, filterBox, names, table } from "../parts/table.js";
import { countsByName, deliveryColumn, range } from "../parts/traffic.js";

export function customersPage() {
  const period = range("1h");
  const counts = countsByName("customer", period);
  const answer = live("/api/customers");
  /** @param {{ customers: Api.Customer[] }} data */
  const list = ({ customers }) =>
    table({
      id: "customers",
      rows: customers,
      key: (it) => it.name,
      columns: [
        names("Customer", (it) => it.name),
        { title: "State", value: (it) => it.standing, cell: (it) => standing(it.standing) },
        figures("Binds", (it) => it.bind_count, { style: "minor" }),
        figures("Queued", (it) => depth(it.queue)),
        oldestColumn((it) => it.queue, "minor"),
        figures("Mailbox", (it) => depth(it.mailbox), { style: "minor" }),
        figures("Accepted", (it) => counts.get(it.name)?.accepted ?? 0, { style: "minor" }),
        deliveryColumn((it) => counts.get(it.name)),
        REFUSAL_COLUMN,
      ],
      none: empty(
        "customer",
        "No customers yet",
        "Add one in the ",
        h("a", { href: href(["catalogue"]) }, "catalogue"),
        ".",
      ),
    });
  return [
    heading("Customers", `Binds and queues now, and traffic in ${period.words}.`, period.control),
    card(
      {
        title: "All customers",
        note: answer.data?.customers.length,
        actions: filterBox("customers", "Filter customers"),
      },
      loaded(answer, list),
    ),
  ];
}
