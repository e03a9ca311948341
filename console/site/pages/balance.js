// One customer's balance and payments.

import { moment, money, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { here, href } from "../lib/place.js";
import { askForPayment, balanceBadge } from "../parts/balances.js";
import { adminButton, linkButton, pager } from "../parts/controls.js";
import { amount, card, empty, heading, loaded, tiles, within } from "../parts/layout.js";
import { amounts, table } from "../parts/table.js";

/** @param {string} customer */
export function balancePage(customer) {
  const answer = live("/api/balances", { customer });
  const current = answer.data?.balances.find((it) => it.is_current);
  const payments = live("/api/balances/{customer}/payments", {
    customer,
    before: here().query.before,
  });
  return [
    heading(
      within("balances", "Balances", customer, " ", current && balanceBadge(current)),
      null,
      linkButton("Margins", href(["margins"], { customer, by: "day" })),
      current && adminButton("Top up…", () => askForPayment(current), { class: "primary" }),
    ),
    loaded(answer, ({ balances }) => balances.map(figuresOf)),
    card("Payments", loaded(payments, list)),
  ];
}

/** @param {Api.Balance} it */
function figuresOf(it) {
  const limit =
    it.credit_limit === null ? "it has no limit" : `with ${money(it.credit_limit)} of credit`;
  return tiles(
    { label: "Balance", value: amount(it.balance, it.currency), tone: it.is_low && "warn" },
    { label: "Available", value: amount(it.available, it.currency), note: limit },
    { label: "Paid", value: amount(it.paid, it.currency) },
    { label: "Charged", value: amount(it.charged, it.currency), note: "less refunds" },
  );
}

/** @param {Api.Gets["/api/balances/{customer}/payments"]} page */
function list({ payments, next_before }) {
  const rows = table({
    id: "payments",
    rows: payments,
    key: (it) => it.number,
    columns: [
      { title: "Time", value: (it) => moment(it.at) },
      { title: "Kind", value: (it) => words(it.kind.replace("_", "-")), style: "minor" },
      { title: "Reference", value: (it) => it.reference, style: "code" },
      { title: "Note", value: (it) => it.note || null, style: "prose minor" },
      amounts("Amount", (it) => [it.amount, it.currency]),
      amounts("Balance after", (it) => [it.balance, it.currency], "minor"),
    ],
    none: empty("wallet", "No payments yet", "A top-up or a correction is listed here."),
  });
  return [rows, pager(next_before)];
}
