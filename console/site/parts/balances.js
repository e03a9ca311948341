import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { field, input, select } from "./controls.js";
import { ask } from "./dialog.js";
import { badge } from "./layout.js";

/** @param {Api.Balance} balance */
export function balanceBadge({ is_current, is_low, credit_limit, available }) {
  if (!is_current) return badge("plain", "Former currency");
  if (available !== null && Number(available) <= 0) return badge("bad", "Used up");
  if (is_low) return badge("warn", "Low");
  if (credit_limit === null) return badge("plain", "No limit");
  return badge("good", Number(credit_limit) ? "On credit" : "Prepaid");
}

/** @param {Api.Balance} balance */
export function askForPayment({ customer, currency }) {
  ask({
    title: `Record a payment from ${customer}`,
    body: () => [
      h(
        "div.pair",
        field(`Amount in ${currency}`, input("amount", { required: true, placeholder: "100.00" })),
        field(
          "Kind",
          select("kind", [
            ["top_up", "Top-up"],
            ["correction", "Correction, up or down"],
          ]),
        ),
      ),
      field(
        "Reference",
        input("reference", { required: true, placeholder: "INV-1001" }),
        "A reference counts once, so it is safe to try again.",
      ),
      field("Note", input("note", { placeholder: "Optional" })),
    ],
    action: "Record payment",
    async submit({ amount, kind, reference, note }) {
      const body = {
        amount: amount?.trim(),
        currency,
        kind,
        reference: reference?.trim(),
        note: note || undefined,
      };
      const { payment, is_repeat } = await post("/api/balances/{customer}/payments", body, {
        customer,
      });
      if (is_repeat) return `${payment.reference} was recorded before, so nothing changed.`;
      return `The balance of ${customer} is now ${money(payment.balance, currency)}.`;
    },
  });
}
