import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, money, words } from "../lib/format.js";
import { adjust, here, href, queryString } from "../lib/place.js";
import { standing } from "../parts/accounts.js";
import {
  button,
  chosen,
  customerNames,
  field,
  form,
  input,
  segments,
  select,
  supplierNames,
  Task,
} from "../parts/controls.js";
import {
  account,
  badge,
  card,
  empty,
  facts,
  heading,
  muted,
  notice,
  padded,
} from "../parts/layout.js";
import { party } from "../parts/messages.js";
import { amounts, figures, names, table } from "../parts/table.js";
import { meter } from "../parts/traffic.js";

/** The question in the URL, and how its asking went. @type {{ question: string, task: Task, report?: Api.Explanation }} */
let last = { question: "", task: new Task() };

export function explainPage() {
  const { customer, supplier, from = "", to = "", text = "" } = here().query;
  const direction = chosen("direction", ["mt", "mo"], "mt");
  const mo = direction === "mo";
  const question = { from, to, text, ...(mo ? { supplier } : { customer }) };
  const key = direction + queryString(question);
  if (key !== last.question) {
    /** @type {typeof last} */
    const mine = { question: key, task: new Task() };
    last = mine;
    const explain = async () => {
      mine.report = await post("/api/routes/explain", { ...question, mo });
    };
    if (to) mine.task.run(explain);
  }
  /** @param {import("../parts/controls.js").Values} values */
  const submit = (values) => {
    // The same question may have another answer by now.
    last.question = "";
    adjust(values);
  };
  const asking = form(
    submit,
    segments(
      "direction",
      "Direction",
      [
        ["mt", "To a handset"],
        ["mo", "From a handset"],
      ],
      direction,
    ),
    mo
      ? field("Supplier", select("supplier", supplierNames(), { key: "supplier", value: supplier }))
      : field(
          "Customer",
          select("customer", customerNames(), { key: "customer", value: customer }),
        ),
    field("From", input("from", { value: from, placeholder: mo ? "+447700900123" : "Sender" })),
    field(
      "To",
      input("to", { value: to, required: true, placeholder: mo ? "70123" : "+447700900123" }),
    ),
    field("Text", input("text", { value: text }), "It decides the parts, and a reply's keyword."),
    button("Explain", null, { class: "primary" }),
  );
  const waiting = empty(
    "route",
    "Where would it go?",
    "Give a number to see the route, the suppliers and the cost.",
  );
  return [
    heading("Route explain", "Try a message against the routes, without sending it."),
    h(
      "div.split.reversed",
      card("Message", padded(asking)),
      card(
        "Answer",
        last.report
          ? answer(last.report)
          : last.task.error
            ? padded(last.task.complaint())
            : waiting,
      ),
    ),
  ];
}

/** @param {Api.Explanation} it */
function answer(it) {
  /** @param {string} given @param {string | null} rewritten */
  const address = (given, rewritten) => [
    party(given),
    rewritten && [", rewritten to ", party(rewritten)],
  ];
  const version = String(it.catalogue_version);
  return [
    padded(
      verdict(it),
      facts({
        Customer: it.customer && account("customers", it.customer),
        From: address(it.from, it.rewritten_from),
        To: address(it.to, it.rewritten_to),
        Country: it.country,
        Network: it.network,
        Class: it.class,
        "Price of a part": it.price && money(it.price, it.currency),
        "Adds TLVs": it.tlvs.map((tag) => `0x${tag.toString(16).padStart(4, "0")}`).join(", "),
        "Opts out of": it.stops.join(", "),
        "Opts in to": it.starts.join(", "),
        Catalogue: h("a", { href: href(["catalogue", version]) }, `Version ${version}`),
      }),
    ),
    table({
      id: "candidates",
      rows: it.suppliers,
      columns: [
        names("Supplier", (row) => row.supplier),
        {
          title: "Link",
          cell: (row) => [standing(row.standing), " ", row.cause && badge("bad", words(row.cause))],
        },
        figures("Share", (row) => row.percent / 100, {
          format: (share) => (share ? meter(share, "info") : "stands by"),
        }),
        figures("Parts", (row) => row.parts, { style: "minor" }),
        amounts("Cost of a part", (row) => [row.cost, row.currency], "minor"),
        amounts("Margin", (row) => [row.margin, it.currency], "minor"),
      ],
    }),
    table({
      id: "misses",
      rows: it.passed_over,
      columns: [
        { title: "Route passed over", value: (row) => row.route },
        {
          title: "Conditions that it fails",
          cell: (row) => muted(row.conditions.join(", ")),
          style: "prose",
        },
      ],
    }),
  ];
}

/** @param {Api.Explanation} report */
function verdict({ failure, customer, mo, keyword, parts, suppliers, route, lane }) {
  if (failure?.status) return notice("bad", `Refused with ${failure.status}: ${failure.reason}.`);
  if (failure && !customer)
    return notice("warn", `Kept until a customer claims it: ${failure.reason}.`);
  if (failure)
    return notice("bad", `Accepted, then rejected as ${failure.cause}: ${failure.reason}.`);
  if (mo) {
    return notice(
      "good",
      `Goes to ${customer}, by ${keyword ? `keyword ${keyword}` : "its number"}, in ${counted(parts ?? 0, "part")}.`,
    );
  }
  const first = suppliers.filter((it) => it.percent > 0);
  const who = first
    .map((it) => it.supplier + (it.cause ? " (which cannot take it)" : ""))
    .join(" or ");
  return notice(
    first.some((it) => it.cause) ? "warn" : "good",
    "Goes to ",
    h("strong", who),
    `, by route ${route}, in lane ${lane}.`,
  );
}
