// Tables that sort and filter. Only the first rows are drawn, so a long one stays quick.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { adjust, here } from "../lib/place.js";
import { button, input, typed } from "./controls.js";
import { account, amount, empty, muted, when } from "./layout.js";

/** @import { Child } from "../lib/dom.js" */
/** @typedef {string | number | null | undefined} Value */

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: R) => Value} [value] What it is sorted and filtered by.
 * @property {(row: R, shown: R[]) => Child} [cell] What it shows, if that is not just the value.
 * @property {string} [style] Any of `number`, `minor` (not on a narrow screen), `prose`, `code` and `buttons`.
 */

const PAGE = 100;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * A column of figures, with zeros faint.
 * @template R
 * @param {string} title @param {(row: R) => number | null | undefined} value
 * @param {{ format?: (value: number) => Child, style?: string }} options
 * @returns {Column<R>}
 */
export function figures(title, value, { format = count, style = "" } = {}) {
  /** @param {R} row */
  const cell = (row) => {
    const figure = value(row);
    if (typeof figure !== "number") return muted();
    return h("span", { class: figure === 0 && "muted" }, format(figure));
  };
  return { title, value, cell, style: `number ${style}` };
}

/**
 * A column of amounts. Those below zero are red, unless the style is `signed`.
 * @template R
 * @param {string} title @param {(row: R) => [amount: string | null, currency: string | null]} sum
 * @returns {Column<R>}
 */
export function amounts(title, sum, style = "") {
  /** @param {R} row */
  const value = (row) => (sum(row)[0] ? Number(sum(row)[0]) : null);
  let places = 0;
  /** @param {R} row @param {R[]} shown */
  const cell = (row, shown) => {
    const [figure, currency] = sum(row);
    // So that the points line up.
    places ||= Math.max(2, ...shown.map((it) => sum(it)[0]?.split(".")[1]?.length ?? 0));
    const isLoss = figure?.startsWith("-") && !style.includes("signed");
    return h("span", { class: isLoss && "bad" }, amount(figure, currency, places));
  };
  return { title, value, cell, style: `number ${style}` };
}

/** @template R @param {"Customer" | "Supplier"} title @param {(row: R) => string | null} value @returns {Column<R>} */
export function names(title, value, style = "") {
  const page = title === "Customer" ? "customers" : "suppliers";
  return { title, value, cell: (row) => account(page, value(row)), style };
}

/** @template R @param {string} title @param {(row: R) => string | null | undefined} value @returns {Column<R>} */
export function times(title, value, style = "") {
  return { title, value, cell: (row) => when(value(row)), style };
}

/** @param {string} id The table's. @param {string} label */
export function filterBox(id, label) {
  const name = `${id}_filter`;
  /** @param {Event} event */
  const oninput = (event) => adjust({ [name]: typed(event) });
  const value = here().query[name] ?? "";
  return input(name, { type: "search", "aria-label": label, placeholder: label, value, oninput });
}

/**
 * @template R
 * @param {object} options
 * @param {string} options.id Names its order and filter in the URL.
 * @param {R[]} options.rows
 * @param {(row: R) => string | number} [options.key] Keeps a row the same one when rows move.
 * @param {Column<NoInfer<R>>[]} options.columns
 * @param {Child} [options.none] What stands in for a table with no rows.
 * @returns {Child}
 */
export function table({ id, rows, key, columns, none }) {
  if (!rows.length) return none;
  const { query } = here();
  const order = query[`${id}_sort`] ?? "";
  const matching = sorted(filtered(rows, columns, query[`${id}_filter`]), columns, order);
  if (!matching.length) return empty("search", "Nothing matches the filter", "Try fewer letters.");
  const shown = matching.slice(0, Number(query[`${id}_rows`]) || PAGE);
  /** @param {R} row */
  const line = (row) => {
    const cells = columns.map(({ style, value, cell }) =>
      h("td", { class: style }, cell ? cell(row, shown) : (value?.(row) ?? muted())),
    );
    return h("tr", { key: key?.(row) }, cells);
  };
  const head = columns.map((column) => header(id, column, order));
  const more = () => adjust({ [`${id}_rows`]: shown.length + PAGE });
  return [
    h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", shown.map(line)))),
    shown.length < matching.length &&
      h(
        "footer.more",
        muted(`${count(shown.length)} of ${count(matching.length)}`),
        button("Show more", more),
      ),
  ];
}

/** @template R @param {string} id @param {Column<R>} column @param {string} order */
function header(id, { title, value, style }, order) {
  if (!value) return h("th", { scope: "col", class: style }, h("span", title));
  const turns = [title, `-${title}`];
  if (style?.includes("number")) turns.reverse();
  const onclick = () => adjust({ [`${id}_sort`]: turns[turns.indexOf(order) + 1] });
  const direction = (order === title && "ascending") || (order === `-${title}` && "descending");
  return h(
    "th",
    { scope: "col", class: style, "aria-sort": direction },
    h("button", { type: "button", onclick }, title),
  );
}

/** @template R @param {R[]} rows @param {Column<R>[]} columns @param {string | undefined} filter */
function filtered(rows, columns, filter) {
  const wanted = filter?.trim().toLowerCase();
  if (!wanted) return rows;
  /** @param {Value} value */
  const matches = (value) => typeof value === "string" && value.toLowerCase().includes(wanted);
  return rows.filter((row) => columns.some(({ value }) => matches(value?.(row))));
}

/** Absent values come last either way. @template R @param {R[]} rows @param {Column<R>[]} columns @param {string} order */
function sorted(rows, columns, order) {
  const value = columns.find(({ title }) => title === order.replace(/^-/, ""))?.value;
  if (!value) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  return rows.toSorted((first, second) => {
    const [a, b] = [value(first) ?? null, value(second) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (typeof a === "number" && typeof b === "number") return sign * (a - b);
    return sign * collator.compare(String(a), String(b));
  });
}
