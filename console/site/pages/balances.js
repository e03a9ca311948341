import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { href } from "../lib/place.js";
import { askForPayment, balanceBadge } from "../parts/balances.js";
import { adminButton } from "../parts/controls.js";
import { card, empty, heading, loaded } from "../parts/layout.js";
import { amounts, filterBox, table } from "../parts/table.js";

export function balancesPage() {
  return [
    heading("Balances", "What each customer has paid, less what it has been charged."),
    card(
      { title: "Customers", actions: filterBox("balances", "Filter customers") },
      loaded(live("/api/balances"), list),
    ),
  ];
}

/** @param {{ balances: Api.Balance[] }} data */
function list({ balances }) {
  /** @param {Api.Balance} it */
  const topUp = (it) =>
    adminButton("Top up…", () => askForPayment(it), {
      class: "small",
      "aria-label": `Top up ${it.customer}`,
    });
  return table({
    id: "balances",
    rows: balances,
    key: (it) => `${it.customer} ${it.currency}`,
    columns: [
      {
        title: "Customer",
        value: (it) => it.customer,
        cell: (it) => h("a", { href: href(["balances", it.customer]) }, it.customer),
      },
      { title: "Terms", cell: balanceBadge },
      // Below zero is usual for a customer who pays afterwards.
      amounts("Balance", (it) => [it.balance, it.currency], "signed"),
      amounts("Available", (it) => [it.available, it.currency], "minor"),
      amounts("Paid", (it) => [it.paid, it.currency], "minor"),
      amounts("Charged", (it) => [it.charged, it.currency], "minor"),
      { title: "Actions", cell: topUp, style: "buttons minor" },
    ],
    none: empty(
      "wallet",
      "No customer has prices",
      "Give one ",
      h("code", "currency"),
      " and ",
      h("code", "prices"),
      " in the catalogue, and ",
      h("code", 'credit_limit = "0"'),
      " to make it prepaid.",
    ),
  });
}
