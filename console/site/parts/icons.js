import { h } from "../lib/dom.js";

/** Strokes on a grid of 16. */
const PATHS = {
  overview: "M2 2h5v6H2zM9 2h5v3H9zM9 7h5v7H9zM2 10h5v4H2z",
  bell: "M3 11.5h10l-1-2V6a4 4 0 0 0-8 0v3.5zM6.5 14h3",
  message: "M2 3h12v8.5H7L4 14v-2.5H2z",
  pulse: "M1.5 8.5h3L6.5 3l3 10 2-4.5h3",
  stray: "M3.5 2h9v12l-2.25-1.5L8 14l-2.25-1.5L3.5 14zM6.5 5.5l3 3M9.5 5.5l-3 3",
  queue: "M2 5l6-3 6 3-6 3zM2 8l6 3 6-3M2 11l6 3 6-3",
  supplier:
    "M8 6v8M5.5 14h5M5.8 4a3 3 0 0 0 0 4M10.2 4a3 3 0 0 1 0 4M3.5 2a6 6 0 0 0 0 8M12.5 2a6 6 0 0 1 0 8",
  customer: "M3 14V2h7v12M10 6h3v8M1.5 14h13M5.5 5h2M5.5 8h2M5.5 11h2",
  node: "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.5 4.75h.5M4.5 11.25h.5",
  route: "M2 8h4l3-4h5M6 8l3 4h5M12 2l2 2-2 2M12 10l2 2-2 2",
  send: "M14 2L2 6.5l5 2.5 2.5 5zM14 2L7 9",
  book: "M3 12.5v-9A1.5 1.5 0 0 1 4.5 2H13v9H4.5a1.5 1.5 0 0 0 0 3H13M6 5h4",
  wallet: "M2 4.5h12V13H2zM2 4.5L11 2v2.5M11 8.75h.5",
  bars: "M3 14V9M8 14V2M13 14V6",
  sheet: "M2 2.5h12v11H2zM2 6.2h12M2 9.8h12M6 2.5v11",
  export: "M8 10V2M5 5l3-3 3 3M2.5 10v4h11v-4",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  arrow: "M3 8h10M9 4l4 4-4 4",
  back: "M13 8H3M7 4L3 8l4 4",
  menu: "M2 4h12M2 8h12M2 12h12",
  sun: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  leave: "M6 2.5H2.5v11H6M6.5 8H14M11 5l3 3-3 3",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const path = h("path", { d: PATHS[name] });
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, path);
}
