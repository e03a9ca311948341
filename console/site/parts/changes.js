// Differences between catalogue versions, and what a check says of one.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { notice } from "./layout.js";

const MOST_LINES = 1000;
/** @type {Record<string, string>} */
const TONES = { "+": "good", "-": "bad", "~": "warn" };

/** @param {string[]} changes */
export function difference(changes) {
  if (!changes.length) return h("p.muted", "Nothing differs.");
  const more = changes.length - MOST_LINES;
  return h(
    "ul.difference",
    { "aria-label": "Difference" },
    changes.slice(0, MOST_LINES).map((line) => h("li", { class: TONES[line.charAt(0)] }, line)),
    more > 0 && h("li", `and ${counted(more, "more change")}`),
  );
}

/** @param {"bad" | "warn"} tone @param {Api.Remark} remark */
function remark(tone, { line, key, message }) {
  return notice(tone, line && `Line ${line}: `, key && [h("code", key), " "], message);
}

/** @param {Api.Verdict} verdict */
export function verdictOf({ is_valid, errors, warnings, changes }) {
  return [
    errors.map((it) => remark("bad", it)),
    warnings.map((it) => remark("warn", it)),
    is_valid && difference(changes),
  ];
}
