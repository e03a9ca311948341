import { h } from "../lib/dom.js";
import { counted, greatest, sum } from "../lib/format.js";
import { contact, live } from "../lib/live.js";
import { href } from "../lib/place.js";
import { depth, oldestColumn, queueTile, supplierStanding } from "../parts/accounts.js";
import { alertLink, isGrave } from "../parts/alerts.js";
import { icon } from "../parts/icons.js";
import { card, columns, heading, loaded, muted } from "../parts/layout.js";
import { pipeline } from "../parts/pipeline.js";
import { figures, names, table } from "../parts/table.js";
import {
  countsByName,
  deliveryColumn,
  range,
  topErrors,
  traffic,
  trafficCharts,
  trafficTiles,
} from "../parts/traffic.js";
import { NO_SUPPLIERS } from "./suppliers.js";

/** @import { Child } from "../lib/dom.js" */

const SUPPLIERS_SHOWN = 8;
const TROUBLES_SHOWN = 4;

export function overviewPage() {
  const period = range("5m");
  const suppliers = live("/api/suppliers").data?.suppliers;
  const queued = suppliers ? sum(suppliers, (it) => depth(it.queue)) : null;
  const oldest = greatest(suppliers ?? [], (it) => it.queue?.oldest_ms);
  const [rates, ...others] = trafficCharts(period);
  return [
    heading("Overview", null, period.control),
    verdict(),
    trafficTiles(traffic(period).data, queueTile("Queued", queued, oldest)),
    rates,
    others,
    pipeline(),
    columns(supplierCard(period), topErrors(period)),
  ];
}

/** All is well only if everything that could say otherwise has answered. */
function verdict() {
  const answers = /** @type {const} */ ([
    live("/api/alerts"),
    live("/api/status"),
    live("/api/suppliers"),
  ]);
  const [{ data: alerts }, { data: status }, { data: links }] = answers;
  const found = troubles(alerts?.active ?? [], status?.warnings ?? [], links?.suppliers ?? []);
  const failure = answers.find((it) => it.error)?.error;
  if (contact.isLost || (failure && !found.length))
    return banner("plain", "Not known", failure?.message);
  if (found.length) {
    const more = found.length - TROUBLES_SHOWN;
    return banner(
      found.some((it) => it.isGrave) ? "bad" : "warn",
      `${counted(found.length, "thing")} ${found.length === 1 ? "needs" : "need"} attention`,
      h(
        "ul",
        found.slice(0, TROUBLES_SHOWN).map((it) => h("li", it.text)),
        more > 0 && h("li", h("a", { href: href(["alerts"]) }, `and ${more} more`)),
      ),
    );
  }
  if (!alerts || !status || !links) return banner("plain", "Asking the node…", null);
  const all = `${counted(links.suppliers.length, "supplier")} up, ${counted(status.nodes.length, "node")} running, and no alerts.`;
  return banner("good", "All is well", muted(all));
}

/** @param {Api.Alert[]} alerts @param {string[]} warnings @param {Api.Supplier[]} suppliers */
function troubles(alerts, warnings, suppliers) {
  /** @param {Api.Supplier} supplier */
  const hasAlert = ({ name }) => alerts.some((it) => it.subject === name && isGrave(it));
  /** @param {Api.Supplier} supplier @param {string} word */
  const about = ({ name }, word) =>
    h("a", { href: href(["suppliers", name]) }, `${name} is ${word}`);
  const unwell = suppliers.filter((it) => it.standing !== "up" && !hasAlert(it));
  return [
    ...warnings.map((text) => ({ isGrave: true, text })),
    ...alerts.map((it) => ({
      isGrave: isGrave(it),
      text: [alertLink(it), " ", muted(it.summary)],
    })),
    ...unwell.map((it) => ({
      isGrave: it.standing !== "unknown",
      text: [
        about(it, it.standing === "unknown" ? "not bound yet" : it.standing),
        it.last_refusal && muted(` Last refusal: ${it.last_refusal.why}`),
      ],
    })),
    ...suppliers
      .filter((it) => it.is_paused)
      .map(({ name }) => ({
        isGrave: false,
        text: h(
          "a",
          { href: href(["queues"], { supplier: name }) },
          `Messages for ${name} are held by a pause`,
        ),
      })),
  ].sort((a, b) => Number(b.isGrave) - Number(a.isGrave));
}

/** @param {import("../parts/layout.js").Tone} tone @param {string} title @param {Child} detail */
function banner(tone, title, detail) {
  const picture = icon(tone === "good" ? "check" : tone === "plain" ? "clock" : "warning");
  return h(
    `section.verdict.${tone}`,
    picture,
    h("div", h("strong", { role: "status" }, title), detail),
  );
}

/** @param {import("../parts/traffic.js").Range} period */
function supplierCard(period) {
  const counts = countsByName("supplier", period);
  /** Those in trouble come first. @param {Api.Supplier} it */
  const weight = (it) =>
    it.standing === "up" ? (counts.get(it.name)?.sent ?? 0) : Number.MAX_SAFE_INTEGER;
  /** @param {{ suppliers: Api.Supplier[] }} data */
  const list = ({ suppliers }) => {
    const chief = suppliers.toSorted((a, b) => weight(b) - weight(a)).slice(0, SUPPLIERS_SHOWN);
    return table({
      id: "suppliers",
      rows: suppliers.filter((it) => chief.includes(it)),
      key: (it) => it.name,
      columns: [
        names("Supplier", (it) => it.name),
        { title: "Link", value: (it) => it.standing, cell: supplierStanding },
        figures("Queued", (it) => depth(it.queue)),
        oldestColumn((it) => it.queue, "minor"),
        deliveryColumn((it) => counts.get(it.name)),
      ],
      none: NO_SUPPLIERS,
    });
  };
  const actions = h("a", { href: href(["suppliers"]) }, "All suppliers");
  return card({ title: "Suppliers", actions }, loaded(live("/api/suppliers"), list));
}
