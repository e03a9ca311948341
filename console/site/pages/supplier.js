import { live } from "../lib/live.js";
import { href } from "../lib/place.js";
import {
  connectionCard,
  depth,
  nodeName,
  queueTile,
  rateLimit,
  refusalFact,
  supplierStanding,
} from "../parts/accounts.js";
import { linkButton } from "../parts/controls.js";
import { columns, empty, heading, loaded, within } from "../parts/layout.js";
import { range, topErrors, traffic, trafficCharts, trafficTiles } from "../parts/traffic.js";

/** @param {string} supplier */
export function supplierPage(supplier) {
  const period = range("1h");
  const answer = live("/api/suppliers");
  const found = answer.data?.suppliers.find(({ name }) => name === supplier);
  /** @param {Api.Supplier} it */
  const body = (it) => [
    trafficTiles(
      traffic(period, { supplier }).data,
      queueTile("Queued", depth(it.queue), it.queue?.oldest_ms),
    ),
    columns(
      connectionCard(
        it.binds,
        "The link keeps trying to bind. The last refusal may say why it fails.",
        {
          Address: it.address,
          Node: nodeName(it.node) ?? "None owns this link",
          Binds: `${it.binds.length} of ${it.wanted_binds}, with a window of ${it.window}`,
          "Rate limit": rateLimit(it.rate),
          "Last refusal": refusalFact(it.last_refusal),
        },
      ),
      topErrors(period, { supplier }),
    ),
    trafficCharts(period, { supplier }),
  ];
  return [
    heading(
      within("suppliers", "Suppliers", supplier, " ", found && supplierStanding(found)),
      null,
      linkButton("Messages", href(["messages"], { supplier })),
      linkButton("Queues", href(["queues"], { supplier })),
      period.control,
    ),
    loaded(answer, () =>
      found
        ? body(found)
        : empty("supplier", "No such supplier", "The catalogue has none of this name now."),
    ),
  ];
}
