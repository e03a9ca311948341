// The stages that a message passes, each with how far behind it is.

import { h } from "../lib/dom.js";
import { count, counted, sum, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/place.js";
import { icon } from "./icons.js";
import { badge, card, loaded, padded } from "./layout.js";

/** @import { Icon } from "./icons.js" */
/** @import { Tone } from "./layout.js" */

/** Batches. A busy stage on Kafka is always a few behind. */
const BEHIND = 1000;
const PATH = ["assembler", "connector", "receipts", "mailbox"];

/** @param {Api.Stage | undefined} stage @returns {[Tone, string]} */
export function health(stage) {
  if (!stage?.nodes.length) return ["bad", "Not running"];
  if (stage.restoring) return ["warn", "Restoring"];
  return [stage.lag >= BEHIND ? "warn" : "good", `Lag ${count(stage.lag)}`];
}

export function pipeline() {
  const suppliers = live("/api/suppliers").data?.suppliers ?? [];
  const up = suppliers.filter((it) => it.standing === "up").length;
  /** @param {Api.Status} status */
  const draw = ({ stages, customers }) => {
    /** @param {string} name @param {string} job */
    const stage = (name, job) => {
      const [tone, text] = health(stages.find((it) => it.name === name));
      return h("li.stage", h("strong", words(name)), h("small.muted", job), badge(tone, text));
    };
    /** @param {string} page @param {Icon} picture @param {string} note */
    const end = (page, picture, note) =>
      h(
        "li.end",
        icon(picture),
        h("a", { href: href([page]) }, words(page)),
        h("small.muted", note),
      );
    const binds = counted(
      sum(customers, (it) => it.binds),
      "bind",
    );
    const others = stages
      .filter(({ name }) => !PATH.includes(name))
      .map((it) => h("li", words(it.name), badge(...health(it))));
    return padded(
      h(
        "ol.pipeline",
        end("customers", "customer", binds),
        stage("assembler", "joins and routes"),
        stage("connector", "queues and sends"),
        end("suppliers", "supplier", `${up} of ${suppliers.length} up`),
        stage("receipts", "matches and ends"),
        stage("mailbox", "tells customers"),
      ),
      h("ul.beside", others),
    );
  };
  return card(
    { title: "Pipeline", note: "lag is batches not yet read" },
    loaded(live("/api/status"), draw),
  );
}
