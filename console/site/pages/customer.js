import { h } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { live, SELDOM } from "../lib/live.js";
import { href } from "../lib/place.js";
import {
  connectionCard,
  depth,
  queueTile,
  rateLimit,
  refusalFact,
  standing,
} from "../parts/accounts.js";
import { linkButton } from "../parts/controls.js";
import { columns, empty, heading, loaded, within } from "../parts/layout.js";
import { range, topErrors, traffic, trafficCharts, trafficTiles } from "../parts/traffic.js";

/** @param {string} customer */
export function customerPage(customer) {
  const period = range("1h");
  const answer = live("/api/customers");
  const found = answer.data?.customers.find(({ name }) => name === customer);
  /** @param {Api.Customer} it */
  const body = (it) => [
    trafficTiles(
      traffic(period, { customer }).data,
      queueTile("Queued", depth(it.queue), it.queue?.oldest_ms),
      queueTile("Mailbox", depth(it.mailbox), it.mailbox?.oldest_ms),
    ),
    columns(
      connectionCard(
        it.binds,
        "It is not bound over SMPP. A customer of the HTTP API needs no bind.",
        {
          Binds: `${it.bind_count} of at most ${it.max_binds}`,
          Webhook: it.has_webhook ? "Set" : "None",
          "Rate limit": rateLimit(it.rate),
          Balance: balance(customer),
          "Last refusal": refusalFact(it.last_refusal),
        },
      ),
      topErrors(period, { customer }),
    ),
    trafficCharts(period, { customer }),
  ];
  return [
    heading(
      within("customers", "Customers", customer, " ", found && standing(found.standing)),
      null,
      linkButton("Messages", href(["messages"], { customer })),
      linkButton("Queues", href(["queues"], { customer })),
      period.control,
    ),
    loaded(answer, () =>
      found
        ? body(found)
        : empty("customer", "No such customer", "The catalogue has none of this name now."),
    ),
  ];
}

/** @param {string} customer */
function balance(customer) {
  const it = live("/api/balances", { customer }, SELDOM).data?.balances.find((it) => it.is_current);
  return it && h("a", { href: href(["balances", customer]) }, money(it.balance, it.currency));
}
