// A chart of lines over time. The SVG is stretched to its box and the labels are HTML, so nothing
// needs measuring.

import { h } from "../lib/dom.js";
import { clock, day, moment, NONE } from "../lib/format.js";

/** @typedef {{ name: string, colour: string, values: (number | null)[], isFilled?: boolean }} Series */
/**
 * @typedef {object} Chart
 * @property {string} label
 * @property {number[]} times Unix milliseconds, evenly spaced.
 * @property {Series[]} series
 * @property {(value: number) => string} format
 * @property {(values: number[]) => number[]} [levels] The values to rule lines at, lowest first.
 * @property {(value: number) => number} [scale] For an axis that is not linear.
 */

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 10_080].map(
  (it) => it * MINUTE,
);
const MOST_TICKS = 6;

/** Shared, so that every chart marks the same moment. @type {{ label: string, share: number } | null} */
let pointer = null;

/** @param {Chart} chart */
export function chart({ label, times, series, format, levels = fromZero, scale = (it) => it }) {
  const values = series.flatMap((it) => it.values).filter((value) => value !== null);
  const ruled = levels(values);
  const [low, high] = [scale(ruled[0] ?? 0), scale(ruled.at(-1) ?? 1)];
  const last = Math.max(1, times.length - 1);
  /** @param {number} value */
  const y = (value) => 100 - (100 * Math.max(0, scale(value) - low)) / (high - low);
  /** @param {number} index */
  const x = (index) => (100 * index) / last;
  /** @param {number} index */
  const cursor = (index) => {
    const dots = series.map(({ colour, values }) => {
      const value = values[index] ?? null;
      return value !== null && h(`i.${colour}`, { style: { top: `${y(value)}%` } });
    });
    const lines = series.map(({ name, colour, values }) => {
      const value = values[index] ?? null;
      return h("div", h(`span.key.${colour}`, name), h("b", value === null ? NONE : format(value)));
    });
    return h(
      "div.cursor",
      { class: x(index) > 50 && "late", style: { left: `${x(index)}%` } },
      dots,
      pointer?.label === label &&
        h("div.tip", { role: "status" }, h("div.muted", moment(times[index] ?? 0)), lines),
    );
  };
  const gridLines = ruled.map((level) => {
    const text = values.length > 0 && format(level);
    return h("div.grid", { style: { top: `${y(level)}%` } }, h("span", text));
  });
  const shapes = series.toReversed().map((it) => shape(it, x, y));
  return h(
    "figure.chart",
    h(
      "div.plot",
      {
        tabindex: 0,
        role: "group",
        "aria-label": `${label}. Arrow keys read values.`,
        ...pointing(label, last),
      },
      gridLines,
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        shapes,
      ),
      ticks(times),
      values.length
        ? pointer && cursor(Math.round(pointer.share * last))
        : h("p.muted", "Nothing in this time"),
    ),
    h(
      "figcaption",
      series.map(({ name, colour }) => h(`span.key.${colour}`, name)),
    ),
  );
}

/** @param {string} label @param {number} steps */
function pointing(label, steps) {
  /** @param {number} share */
  const pointAt = (share) => {
    pointer = { label, share: Math.min(1, Math.max(0, share)) };
  };
  const leave = () => {
    if (pointer?.label === label) pointer = null;
  };
  return {
    /** @param {PointerEvent} event */
    onpointermove({ clientX, currentTarget }) {
      const box = /** @type {Element} */ (currentTarget).getBoundingClientRect();
      pointAt((clientX - box.left) / box.width);
    },
    /** @param {KeyboardEvent} event */
    onkeydown(event) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      pointAt(pointer ? pointer.share + (step * (event.shiftKey ? 10 : 1)) / steps : 1);
    },
    onpointerleave: leave,
    onblur: leave,
  };
}

/** @param {number[]} values */
function fromZero(values) {
  const step = roundUp(Math.max(0, ...values) / 4);
  return [0, 1, 2, 3, 4].map((index) => index * step);
}

/** The least round number that is not below this one. @param {number} value */
function roundUp(value) {
  if (value <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.5, 2, 2.5, 3, 4, 5, 7.5].find((it) => it * power >= value) ?? 10);
}

/** A gap in the values is a gap in the line. @param {Series} series @param {(index: number) => number} x @param {(value: number) => number} y */
function shape({ colour, values, isFilled }, x, y) {
  let [line, area, dots, run] = ["", "", "", ""];
  for (const [index, value] of [...values, null].entries()) {
    if (value !== null) {
      if (!run) area += `M${x(index)},100L`;
      run += `${x(index).toFixed(2)},${y(value).toFixed(2)} `;
    } else if (run) {
      // A lone value is a stroke of no length, which needs more width to be seen.
      if (typeof values[index - 2] === "number") line += `M${run}`;
      else dots += `M${run}h0`;
      area += `${run}V100Z`;
      run = "";
    }
  }
  return h(
    `g.${colour}`,
    isFilled && h("path.area", { d: area }),
    h("path.line", { d: line }),
    h("path.line.dots", { d: dots }),
  );
}

/** Labels at round times of the local day. @param {number[]} times */
function ticks(times) {
  const [from = 0, to = 0] = [times[0], times.at(-1)];
  const step = TICKS.find((it) => (to - from) / it <= MOST_TICKS) ?? 30 * DAY;
  const offset = new Date(to).getTimezoneOffset() * MINUTE;
  const labels = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time < to; time += step) {
    const text = step < DAY ? clock(time).slice(0, 5) : day(time).slice(5);
    labels.push(
      h("span.tick", { style: { left: `${(100 * (time - from)) / (to - from)}%` } }, text),
    );
  }
  return labels;
}
