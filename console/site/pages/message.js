// One message's timeline.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, day, duration, moment, money, preciseClock, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/place.js";
import { adminButton } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { icon } from "../parts/icons.js";
import {
  account,
  card,
  empty,
  facts,
  heading,
  loaded,
  muted,
  padded,
  within,
} from "../parts/layout.js";
import { party, STATES, stateBadge } from "../parts/messages.js";

/** Each kind of step's title, icon and tone. One with no tone takes its state's. @type {Record<string, [string, import("../parts/icons.js").Icon, string?]>} */
const KINDS = {
  accepted: ["Accepted", "arrow", "info"],
  delayed: ["Delayed", "clock", "warn"],
  rerouted: ["Rerouted", "route", "warn"],
  sent: ["Sent", "send", "info"],
  progress: ["On its way", "clock", "info"],
  supplier_receipt: ["Supplier's receipt", "back"],
  receipt_acknowledged: ["Receipt acknowledged", "check", "good"],
  receipt_dropped: ["Receipt dropped", "cross", "bad"],
  receipt_resent: ["Receipt sent again", "back", "plain"],
};

/** @param {string} id */
export function messagePage(id) {
  const answer = live("/api/messages/{id}", { id });
  const message = answer.data;
  const title = message
    ? [
        party(message.source),
        muted(" → "),
        party(message.destination),
        " ",
        stateBadge(message.state),
      ]
    : "Message";
  const resend =
    message?.can_resend && adminButton("Send receipt again…", () => askToResend(message));
  return [
    heading(within("messages", "Messages", title), message?.summary, resend),
    answer.error?.status === 404
      ? empty("search", "No such message", answer.error.message)
      : loaded(answer, (it) =>
          h("div.split", card("Timeline", timeline(it)), card("Details", padded(details(it)))),
        ),
  ];
}

/** @param {Api.Trace} message */
function timeline(message) {
  const start = message.steps[0]?.time ?? message.accepted_at;
  const steps = message.steps.map(({ time, kind, text, state, raw }, index) => {
    const stateTone = STATES[state ?? ""] ?? "plain";
    const ending = /** @type {const} */ ([
      words(state ?? kind),
      stateTone === "bad" ? "cross" : "check",
      undefined,
    ]);
    const [title, picture, tone] =
      KINDS[kind] ?? (kind === "ended" ? ending : [words(kind), "clock"]);
    const after = index > 0 && `+${duration(Math.max(0, Date.parse(time) - Date.parse(start)))}`;
    return h(
      "li",
      h(
        "time",
        { title: moment(time) },
        preciseClock(time),
        h("small.muted", day(time) === day(start) && after ? after : day(time)),
      ),
      h(`span.mark.${tone ?? stateTone}`, icon(picture)),
      h("div", h("strong", title), h("p.muted", text), raw && h("pre", raw)),
    );
  });
  const next = awaited(message);
  return h(
    "ol.timeline",
    steps,
    next && h("li.awaited", h("time"), h("span.mark.plain", icon("clock")), h("div.muted", next)),
  );
}

/** @param {Api.Trace} message */
function awaited({ is_final, state, steps, direction, receipt, supplier, customer }) {
  if (is_final) return receipt === "waiting" && `Waiting for ${customer} to take the receipt`;
  if (!steps.length) return "Waiting for the rest of its parts";
  if (direction === "mo") return `Waiting for ${customer ?? "a customer"} to take it`;
  return state === "sent"
    ? `Waiting for the receipt from ${supplier}`
    : `Waiting for ${supplier} to take it`;
}

/** @param {Api.Trace} it */
function details(it) {
  /** @param {string[]} ids */
  const listed = (ids) => ids.length > 0 && ids.map((id) => h("div.id", id));
  const version = it.catalogue_version;
  const handset = it.direction === "mo" ? it.source : it.destination;
  return facts({
    Id: listed([it.id]),
    Direction: it.direction === "mo" ? "From a handset" : "To a handset",
    Handset: h(
      "a",
      { href: href(["messages"], { q: handset }), title: "All its messages" },
      party(handset),
    ),
    Customer: account("customers", it.customer),
    Supplier: account("suppliers", it.supplier),
    Route: it.route,
    Catalogue:
      version && h("a", { href: href(["catalogue", String(version)]) }, `Version ${version}`),
    Cause: it.cause && words(it.cause),
    Accepted: moment(it.accepted_at),
    "Valid until": it.expires_at && moment(it.expires_at),
    "Our receipt": it.receipt && words(it.receipt) + (it.receipt_by ? `, by ${it.receipt_by}` : ""),
    Price: it.price && money(it.price.amount, it.price.currency),
    Cost: it.cost && money(it.cost.amount, it.cost.currency),
    Parts: it.parts,
    "Part ids": it.part_ids.length > 1 && listed(it.part_ids),
    "Supplier's ids": listed(it.supplier_ids),
  });
}

/** @param {Api.Trace} message */
function askToResend({ id, customer }) {
  ask({
    title: "Send the receipt again",
    body: () =>
      h(
        "p",
        `${customer} gets this message's final receipt once more. The message itself is not sent again.`,
      ),
    action: "Send receipt",
    async submit() {
      const { receipts } = await post("/api/messages/{id}/receipt", {}, { id });
      return `${counted(receipts, "receipt")} queued for ${customer}.`;
    },
  });
}
