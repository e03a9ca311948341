import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { href } from "../lib/place.js";

const GRAVE = [
  "supplier_down",
  "supplier_failing",
  "delivery_collapsed",
  "low_disk",
  "stage_behind",
];

/** Where something can be done about it. @param {Api.Alert} alert */
function place({ kind, about, subject }) {
  if (kind.includes("rate_")) return ["rates"];
  if (kind.startsWith("export_")) return ["exports"];
  if (kind === "low_balance") return ["balances", subject];
  if (kind === "unmatched_receipts") return ["unmatched"];
  if (about === "customer" || about === "supplier") return [`${about}s`, subject];
  return [about === "node" || kind === "stage_behind" ? "nodes" : "alerts"];
}

/** @param {Api.Alert} alert */
export function alertLink(alert) {
  return h(
    "a",
    { href: href(place(alert)) },
    words(alert.kind),
    alert.subject && `: ${alert.subject}`,
  );
}

/** Whether it holds messages up. @param {Api.Alert} alert */
export const isGrave = ({ kind }) => GRAVE.includes(kind);
