import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { badge, muted } from "./layout.js";

/** @type {Record<string, import("./layout.js").Tone>} */
export const STATES = {
  pending: "info",
  sent: "info",
  delivered: "good",
  undeliverable: "bad",
  expired: "bad",
  rejected: "bad",
  deleted: "plain",
  unknown: "warn",
};

/** @param {string} state */
export const stateBadge = (state) => badge(STATES[state] ?? "plain", words(state));

/** A right-to-left name stays in its own place. @param {string | null} address */
export const party = (address) => (address ? h("bdi", address) : muted("none"));
