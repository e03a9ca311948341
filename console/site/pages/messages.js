import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, clock, counted, day, duration, words } from "../lib/format.js";
import { live, ONCE, refresh } from "../lib/live.js";
import { adjust, here, href } from "../lib/place.js";
import {
  adminButton,
  button,
  chooser,
  customerChooser,
  field,
  input,
  pager,
  supplierChooser,
  typed,
} from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { card, empty, heading, loaded, muted, notice } from "../parts/layout.js";
import { party, STATES, stateBadge } from "../parts/messages.js";
import { figures, names, table } from "../parts/table.js";

/** @typedef {import("../parts/table.js").Column<Api.Message>} Column */

/** Whoever searches wants to know what became of the message. @type {Column} */
const OUTCOME = { title: "What happened", cell: (it) => muted(it.summary), style: "prose minor" };
/** @type {Column[]} */
const FIGURES = [
  figures("Parts", (it) => it.parts, { style: "minor" }),
  figures(
    "Took",
    (it) => (it.ended_at ? Date.parse(it.ended_at) - Date.parse(it.accepted_at) : null),
    { format: duration, style: "minor" },
  ),
];

export function messagesPage() {
  const { q, customer, supplier, state, since, until, before } = here().query;
  // Rows that slid away could not be clicked, so the list changes only when asked.
  const answer = live(
    "/api/messages",
    { q, customer, supplier, state, since, until, before },
    ONCE,
  );
  const states = Object.keys(STATES).map((it) => /** @type {[string, string]} */ ([it, words(it)]));
  const isNarrowed = Boolean(customer || supplier || state || since || until || before);
  /** @param {Api.Gets["/api/messages"]} page */
  const list = ({ messages, next, note }) => [
    note && notice("warn", capital(note)),
    results(messages) ?? nothing(Boolean(q) || isNarrowed, next !== null),
    pager(next, messages.length ? "Older" : "Search further"),
  ];
  return [
    heading(
      "Messages",
      [
        "Search by our id, a supplier's id or a phone number. Press ",
        h("kbd", "/"),
        " on any page.",
      ],
      adminButton("Erase a number…", askToErase),
    ),
    h(
      "div.filters",
      customerChooser(),
      supplierChooser(),
      chooser("state", "State", [["", "Any state"], ...states]),
      timeFilter("since", "Since"),
      timeFilter("until", "Until"),
      (q || isNarrowed) && h("a", { href: href(["messages"]) }, "Clear"),
    ),
    card(
      {
        title: q ? "Results" : "Latest",
        note: q && [
          "for ",
          party(q),
          isNarrowed && [
            ", within the filters. ",
            h("a", { href: href(["messages"], { q }) }, "Search without them"),
          ],
        ],
        actions: button("Refresh", refresh),
      },
      loaded(answer, list),
    ),
  ];
}

/** The URL has it in UTC, so that it means the same to everyone. @param {string} name @param {string} label */
function timeFilter(name, label) {
  const time = Date.parse(here().query[name] ?? "");
  const value = Number.isNaN(time) ? "" : `${day(time)}T${clock(time).slice(0, 5)}`;
  /** @param {Event} event */
  const onchange = (event) => adjust({ [name]: new Date(typed(event)).toJSON(), before: null });
  return h("label.inline", muted(label), input(name, { type: "datetime-local", value, onchange }));
}

/** @param {Api.Message[]} messages */
function results(messages) {
  const { q } = here().query;
  /** So that Enter opens the first, unless the user has moved on. @param {HTMLElement} element */
  const offer = (element) => {
    const focused = document.activeElement;
    const isUntouched =
      focused instanceof HTMLInputElement && focused.name === "q" && focused.value.trim() === q;
    if (q && (isUntouched || focused?.matches("main"))) element.focus();
  };
  /** @param {Api.Message} it */
  const link = (it) =>
    h(
      "a",
      { href: href(["messages", it.id]), title: it.summary, created: it === messages[0] && offer },
      h("span.minor", `${day(it.accepted_at)} `),
      clock(it.accepted_at),
    );
  return table({
    id: "messages",
    rows: messages,
    key: (it) => it.id,
    columns: [
      { title: "Accepted", value: (it) => it.accepted_at, cell: link },
      {
        title: "State",
        value: (it) => it.state,
        cell: (it) => [
          stateBadge(it.state),
          it.cause && h("span.muted.minor", ` ${it.cause.replaceAll("_", " ")}`),
        ],
      },
      {
        title: "From",
        value: (it) => it.source,
        cell: (it) => [party(it.source), it.direction === "mo" && muted(" (reply)")],
        style: "minor",
      },
      { title: "To", value: (it) => it.destination, cell: (it) => party(it.destination) },
      names("Customer", (it) => it.customer, "minor"),
      names("Supplier", (it) => it.supplier, "minor"),
      ...(q ? [OUTCOME] : FIGURES),
    ],
  });
}

/** @param {boolean} isSearch @param {boolean} hasMore */
function nothing(isSearch, hasMore) {
  if (hasMore) return empty("search", "Nothing so far", "There is older history left to search.");
  if (isSearch) {
    return empty(
      "search",
      "No message found",
      "A search takes a whole id or a phone number. A message that was refused when it was submitted has no history: see the ",
      h("a", { href: href(["customers"]) }, "customer's last refusal"),
      ". Others are kept for ",
      h("code", "history.retention"),
      ".",
    );
  }
  return empty(
    "message",
    "No messages yet",
    h("a", { href: href(["send"]) }, "Send a test message"),
    " to see one here.",
  );
}

function askToErase() {
  ask({
    title: "Erase a number from history",
    body: () => [
      field(
        "Phone number",
        input("number", { required: true, type: "tel", placeholder: "+447700900123" }),
      ),
      h("p.muted", "Messages to and from it can no longer be traced. This cannot be undone."),
    ],
    action: "Erase",
    isGrave: true,
    async submit({ number }) {
      const { messages, in_progress } = await post("/api/history/erase", { number });
      const rest = in_progress ? ` ${counted(in_progress, "message")} had not ended yet.` : "";
      return `Erased ${counted(messages, "message")}.${rest}`;
    },
  });
}
