// What pages are made of.

import { h } from "../lib/dom.js";
import { ago, moment, money, NONE } from "../lib/format.js";
import { contact } from "../lib/live.js";
import { href } from "../lib/place.js";
import { icon } from "./icons.js";

/** @import { Child, Children } from "../lib/dom.js" */
/** @import { Live } from "../lib/live.js" */
/** @import { Icon } from "./icons.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @param {Child} title @param {Child} about @param {Children} actions */
export function heading(title, about, ...actions) {
  return h(
    "header.heading",
    h("div", h("h1", title), about && h("p.muted", about)),
    h("div.actions", actions),
  );
}

/** @param {string | { title: string, note?: Child, actions?: Child }} head @param {Children} body */
export function card(head, ...body) {
  const { title, note, actions } = typeof head === "string" ? { title: head } : head;
  return h(
    "section.card",
    { "aria-label": title },
    h("header", h("h2", title), note && h("span.muted", note), h("div.actions", actions)),
    body,
  );
}

/** @param {Children} content */
export const padded = (...content) => h("div.padded", content);
/** Side by side, where there is room. @param {Children} cards */
export const columns = (...cards) => h("div.columns", cards);
/** @param {Child} text */
export const muted = (text = NONE) => h("span.muted", text);

/** @param {Icon} picture @param {string} title @param {Children} advice */
export function empty(picture, title, ...advice) {
  return h("div.empty", icon(picture), h("strong", title), h("p.muted", advice));
}

/** @param {Tone} tone @param {Children} content */
export function notice(tone, ...content) {
  const picture = icon(tone === "good" ? "check" : tone === "info" ? "clock" : "warning");
  const role = tone === "bad" ? "alert" : "status";
  return h(`div.notice.${tone}`, { role }, picture, h("div", content));
}

/** @param {Tone} tone @param {Child} text */
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

/**
 * What `show` makes of an answer. Until there is one, a placeholder or the reason.
 * @template T @param {Live<T>} answer @param {(data: T) => Child} show
 * @returns {Child}
 */
export function loaded({ data, error }, show) {
  if (data === undefined) {
    if (error) return empty("warning", "This could not be loaded", error.message);
    return h("div.loading", { role: "status", "aria-label": "Loading" });
  }
  const isStale = error && !contact.isLost;
  return [isStale && notice("warn", `This is out of date. ${error.message}`), show(data)];
}

/** @param {...{ label: string, value: Child, note?: Child, tone?: Tone | false }} figures */
export function tiles(...figures) {
  return h(
    "dl.tiles",
    figures.map(({ label, value, note, tone }) =>
      h("div", h("dt", label), h("dd.value", { class: tone }, value), h("dd.muted", note)),
    ),
  );
}

/** Labelled values, less those that are absent. @param {Record<string, Child>} values */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", { key: label }, h("dt", label), h("dd", value))),
  );
}

/**
 * Digits past the cents are faint, so that 194.161 is not read as thousands.
 * @param {string | null} value @param {string | null} currency @param {number} [places]
 */
export function amount(value, currency, places) {
  if (!value) return muted();
  const text = money(value, null, places);
  const cut = Math.abs(Number(value)) < 1 ? text.length : text.indexOf(".") + 3;
  return [text.slice(0, cut), h("span.faint", text.slice(cut)), " ", muted(currency)];
}

/** @param {string | number | null | undefined} time */
export function when(time) {
  return time ? h("time", { title: moment(time) }, ago(time)) : muted();
}

/** @param {"customers" | "suppliers"} page @param {string | null | undefined} name */
export function account(page, name) {
  return name ? h("a", { href: href([page, name]) }, name) : muted();
}

/** A title under its section's. @param {string} page @param {string} section @param {Children} title */
export function within(page, section, ...title) {
  return [h("a.crumb", { href: href([page]) }, section), title];
}
