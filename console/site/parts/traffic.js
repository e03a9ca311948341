// Counts of traffic as tiles, charts and columns, for the whole system or one slice of it.

import { h } from "../lib/dom.js";
import { compact, count, counted, duration, percent, sum, words } from "../lib/format.js";
import { live, OFTEN, SELDOM } from "../lib/live.js";
import { chart } from "./chart.js";
import { chosen, segments } from "./controls.js";
import { card, columns, empty, loaded, muted, tiles } from "./layout.js";
import { figures, table } from "./table.js";

/** @import { Column } from "./table.js" */
/** @typedef {{ customer?: string, supplier?: string, country?: string }} Slice */
/** @typedef {ReturnType<typeof range>} Range */

/** @type {Record<string, string>} */
const RANGES = {
  "5m": "5 minutes",
  "1h": "hour",
  "6h": "6 hours",
  "24h": "24 hours",
  "7d": "7 days",
  "30d": "30 days",
};
/** Milliseconds, from 1 to 100 days. */
const LATENCIES = [1, 10, 100, 1e3, 1e4, 6e4, 6e5, 36e5, 864e5, 864e6, 864e7];
const ERRORS_SHOWN = 6;

/** The time that the page looks back over. @param {string} usual */
export function range(usual) {
  const windows = Object.keys(RANGES);
  const window = chosen("range", windows, usual);
  return {
    window,
    every: window === "5m" ? OFTEN : SELDOM,
    words: `the last ${RANGES[window]}`,
    control: segments(
      "range",
      "Time range",
      windows.map((it) => [it, it]),
      window,
    ),
  };
}

/** @param {Range} range @param {Slice} slice */
export function traffic({ window, every }, slice = {}) {
  return live("/api/traffic", { window, ...slice }, every);
}

/** @param {string} by @param {Range} range */
export function breakdown(by, { window, every }) {
  return live("/api/traffic/breakdown", { by, window }, Math.max(every, 3 * OFTEN));
}

/** Each name's counts. @param {string} by @param {Range} range */
export function countsByName(by, range) {
  return new Map(breakdown(by, range).data?.rows.map((row) => [row.name, row]));
}

/** @param {Api.Traffic | undefined} data @param {Parameters<typeof tiles>} more */
export function trafficTiles(data, ...more) {
  const total = data?.total;
  const latency = total?.receipt_latency;
  return tiles(
    {
      label: "Accepted",
      value: count(total?.accepted),
      note: total && `in ${counted(total.accepted_parts, "part")}`,
    },
    {
      label: "Delivery rate",
      value: percent(total?.delivery_rate),
      note: total && `${count(total.failed)} failed`,
    },
    {
      label: "Time to receipt",
      value: duration(latency?.p50_ms),
      note: latency && `median; p95 ${duration(latency.p95_ms)}`,
    },
    { label: "Replies", value: count(total?.mos), note: "from handsets" },
    ...more,
  );
}

/** @param {Range} range @param {Slice} slice */
export function trafficCharts(range, slice = {}) {
  const answer = traffic(range, slice);
  return [
    card({ title: "Traffic", note: "messages a second" }, loaded(answer, rates)),
    columns(
      card(
        { title: "Delivery rate", note: "of messages that ended" },
        loaded(answer, deliveryRate),
      ),
      card({ title: "Latency", note: "from acceptance, on a log scale" }, loaded(answer, latency)),
    ),
  ];
}

/**
 * Joins neighbouring steps, since fewer and longer ones are less jumpy.
 * @param {Api.Point[]} points @param {number} seconds Of a step. @param {number} about How many to end with.
 */
function joined(points, seconds, about) {
  const size = Math.max(1, Math.round(points.length / about)) * seconds * 1000;
  const groups = Map.groupBy(points, ({ time }) => Math.floor(Date.parse(time) / size) * size);
  return { times: [...groups.keys()], groups: [...groups.values()] };
}

/** @param {Api.Traffic} data */
function rates({ points, step_seconds, to }) {
  /** @param {Api.Point} point */
  const age = ({ time }) => (Date.parse(to) - Date.parse(time)) / 1000;
  // The last step is still filling. It counts for the seconds that it has had, once those are enough.
  const settled = points.filter((it) => age(it) >= Math.min(2 * step_seconds, 10));
  const { times, groups } = joined(settled, step_seconds, 100);
  /** @param {(point: Api.Point) => number} figure */
  const rate = (figure) =>
    groups.map((group) => sum(group, figure) / sum(group, (it) => Math.min(step_seconds, age(it))));
  return chart({
    label: "Traffic",
    times,
    format: compact,
    series: [
      { name: "Accepted", colour: "blue", values: rate((it) => it.accepted), isFilled: true },
      { name: "Delivered", colour: "green", values: rate((it) => it.ended.delivered) },
      { name: "Failed", colour: "red", values: rate((it) => it.failed) },
      { name: "Replies", colour: "violet", values: rate((it) => it.mos) },
    ],
  });
}

/** @param {Api.Traffic} data */
function deliveryRate({ points, step_seconds }) {
  const { times, groups } = joined(points, step_seconds, 60);
  const values = groups.map((group) => {
    const delivered = sum(group, (it) => it.ended.delivered);
    const ended = delivered + sum(group, (it) => it.failed);
    return ended ? delivered / ended : null;
  });
  return chart({
    label: "Delivery rate",
    times,
    format: (share) => percent(share).replace(".0%", "%"),
    levels(shares) {
      const step = [5, 10].find((it) => 1 - (4 * it) / 100 <= Math.min(...shares)) ?? 25;
      return [4, 3, 2, 1, 0].map((index) => (100 - index * step) / 100);
    },
    series: [{ name: "Delivered", colour: "green", values, isFilled: true }],
  });
}

/** The lines that enclose these latencies. @param {number[]} values */
function latencyLevels(values) {
  const first = Math.max(
    0,
    LATENCIES.findLastIndex((it) => it <= Math.min(1000, ...values)),
  );
  const last = LATENCIES.findIndex((it) => it >= Math.max(...values));
  return LATENCIES.slice(first, last < 0 ? undefined : Math.max(first + 2, last + 1));
}

/** @param {Api.Traffic} data */
function latency({ points }) {
  /** @param {string} name @param {string} colour @param {(point: Api.Point) => number | undefined} figure */
  const series = (name, colour, figure) => ({
    name,
    colour,
    values: points.map((it) => figure(it) ?? null),
  });
  return chart({
    label: "Latency",
    times: points.map(({ time }) => Date.parse(time)),
    format: duration,
    // A backlog's minutes would flatten the usual milliseconds.
    scale: Math.log,
    levels: latencyLevels,
    series: [
      series("Receipt, median", "blue", (it) => it.receipt_latency?.p50_ms),
      series("Receipt, p95", "violet", (it) => it.receipt_latency?.p95_ms),
      series("Sent, p95", "amber", (it) => it.send_latency?.p95_ms),
    ],
  });
}

/** @param {Api.Failure} error */
function errorName({ cause, code }) {
  return [words(cause), " ", code === null ? muted("other codes") : code && h("code", code)];
}

/** @param {Range} range @param {Slice} slice */
export function topErrors(range, slice = {}) {
  /** @param {Api.Traffic} data */
  const list = ({ errors }) => {
    const all = sum(errors, (it) => it.count);
    return table({
      id: "errors",
      rows: errors.slice(0, ERRORS_SHOWN),
      columns: [
        { title: "Cause", cell: errorName, style: "prose" },
        figures("Messages", (it) => it.count),
        figures("Share", (it) => it.count / all, { format: (share) => meter(share, "plain") }),
      ],
      none: empty("check", "No failures", `Nothing has failed in ${range.words}.`),
    });
  };
  return card("Top errors", loaded(traffic(range, slice), list));
}

/** @param {number} share @param {string} tone */
export function meter(share, tone) {
  const bar = h(`span.bar.${tone}`, h("i", { style: { width: `${share * 100}%` } }));
  return h("span.meter", bar, h("span", percent(share)));
}

/** @template R @param {(row: R) => Api.Counts | undefined} counts @returns {Column<R>} */
export function deliveryColumn(counts) {
  /** @param {number} share */
  const format = (share) => meter(share, share >= 0.9 ? "good" : share >= 0.7 ? "warn" : "bad");
  return figures("Delivery rate", (row) => counts(row)?.delivery_rate, { format });
}

/** @param {Api.Failure[]} errors */
export function commonest([error]) {
  return error ? [errorName(error), muted(` × ${count(error.count)}`)] : muted();
}
