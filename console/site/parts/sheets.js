import { words } from "../lib/format.js";
import { badge } from "./layout.js";

/** @type {Record<string, import("./layout.js").Tone>} */
const TONES = { held: "warn", unreadable: "bad", applied: "good" };

/** @param {Api.Sheet} sheet */
export const sheetBadge = ({ state }) => badge(TONES[state] ?? "plain", words(state));

/** @param {Api.Sheet} sheet */
export const awaitsDecision = ({ state }) => state === "held" || state === "unreadable";
