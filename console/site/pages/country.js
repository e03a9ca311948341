import { heading, muted, within } from "../parts/layout.js";
import {
  countsByName,
  range,
  topErrors,
  traffic,
  trafficCharts,
  trafficTiles,
} from "../parts/traffic.js";

/** @param {string} country Its calling code. */
export function countryPage(country) {
  const period = range("1h");
  const label = countsByName("country", period).get(country)?.label;
  return [
    heading(within("delivery", "Delivery", label, muted(` +${country}`)), null, period.control),
    trafficTiles(traffic(period, { country }).data),
    trafficCharts(period, { country }),
    topErrors(period, { country }),
  ];
}
