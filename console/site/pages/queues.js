import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { live, mayChange } from "../lib/live.js";
import { here } from "../lib/place.js";
import { depth, oldestColumn } from "../parts/accounts.js";
import {
  adminButton,
  button,
  chooser,
  customerChooser,
  supplierChooser,
} from "../parts/controls.js";
import { badge, card, empty, heading, loaded, muted, notice } from "../parts/layout.js";
import { askToMove, askToPause, askToPurge, describe, resume } from "../parts/queue-actions.js";
import { figures, names, table } from "../parts/table.js";
import { meter } from "../parts/traffic.js";

export function queuesPage() {
  const { supplier, customer, lane } = here().query;
  const scope = { supplier, customer, lane };
  const answer = live("/api/queues", scope);
  const { pauses = [], jobs = [], unanswered = [] } = answer.data ?? {};
  return [
    heading(
      "Queues",
      "Messages that wait for suppliers, by customer and lane.",
      adminButton("Pause…", () => askToPause(scope)),
      adminButton("Move…", () => askToMove(scope)),
      adminButton("Purge…", () => askToPurge(scope)),
    ),
    h(
      "div.filters",
      supplierChooser(),
      customerChooser(),
      chooser("lane", "Lane", [["", "Any lane"], "high", "normal", "bulk"]),
    ),
    unanswered.length > 0 &&
      notice(
        "warn",
        `No answer from the queues of ${unanswered.join(", ")}, so they are missing here.`,
      ),
    pauses.length > 0 && card("Paused", pauseTable(pauses)),
    jobs.length > 0 &&
      card({ title: "Moves and purges", note: "of the last ten minutes" }, jobTable(jobs)),
    card("Waiting for suppliers", loaded(answer, queueTable)),
    !supplier &&
      !lane &&
      card(
        { title: "Waiting for customers", note: "receipts and replies" },
        loaded(live("/api/mailboxes", { customer }), mailboxTable),
      ),
  ];
}

/** @param {Api.Listing} listing */
function queueTable({ queues }) {
  /** @param {Api.Queue} queue */
  const actions = ({ supplier, customer, lane }) => {
    const scope = { supplier, customer, lane };
    const about = describe(scope);
    return [
      button("Move…", () => askToMove(scope), { class: "small", "aria-label": `Move ${about}` }),
      button("Purge…", () => askToPurge(scope), { class: "small", "aria-label": `Purge ${about}` }),
    ];
  };
  return table({
    id: "queues",
    rows: queues,
    key: (it) => `${it.supplier} ${it.customer} ${it.lane}`,
    columns: [
      names("Supplier", (it) => it.supplier),
      names("Customer", (it) => it.customer),
      {
        title: "Lane",
        value: (it) => it.lane,
        cell: (it) => [words(it.lane), " ", it.is_paused && badge("warn", "Paused")],
        style: "minor",
      },
      figures("Queued", depth),
      figures("Waiting", (it) => it.waiting, { style: "minor" }),
      figures("Retrying", (it) => it.retrying, { style: "minor" }),
      figures("Scheduled", (it) => it.scheduled, { style: "minor" }),
      figures("In flight", (it) => it.in_flight, { style: "minor" }),
      oldestColumn((it) => it),
      { title: "Actions", cell: (it) => mayChange() && actions(it), style: "buttons minor" },
    ],
    none: empty("check", "Nothing waits", "A message shows here until its supplier takes it."),
  });
}

/** @param {Api.Pause[]} pauses */
function pauseTable(pauses) {
  return table({
    id: "pauses",
    rows: pauses,
    key: describe,
    columns: [
      names("Supplier", (it) => it.supplier),
      { title: "Customer", value: (it) => it.customer ?? "All" },
      { title: "Lane", value: (it) => words(it.lane ?? "all") },
      {
        title: "Actions",
        cell: (it) => adminButton("Resume", () => resume(it), { class: "small" }),
        style: "buttons",
      },
    ],
  });
}

/** @param {Api.Job[]} jobs */
function jobTable(jobs) {
  /** @param {Api.Job} job */
  const progress = ({ has_ended, done, left }) =>
    has_ended ? badge("good", "Done") : meter(done / (done + left || 1), "info");
  return table({
    id: "jobs",
    rows: jobs,
    key: (it) => `${it.id} ${it.supplier}`,
    columns: [
      names("Supplier", (it) => it.supplier),
      { title: "Job", value: (it) => (it.to ? `Move to ${it.to}` : "Purge") },
      {
        title: "Messages",
        cell: (it) => [
          count(it.done),
          it.skipped > 0 && muted(`, and ${count(it.skipped)} left being sent`),
        ],
        style: "number",
      },
      { title: "Progress", cell: progress, style: "number" },
    ],
  });
}

/** @param {Api.Listing} listing */
function mailboxTable({ mailboxes, unanswered }) {
  const rows = table({
    id: "mailboxes",
    rows: mailboxes,
    key: (it) => `${it.customer} ${it.kind} ${it.webhook}`,
    columns: [
      names("Customer", (it) => it.customer),
      { title: "Kind", value: (it) => (it.kind === "mo" ? "Replies" : "Receipts") },
      {
        title: "Waits for",
        value: (it) => (it.customer ? (it.webhook ?? "A bind") : "A customer to claim it"),
        style: "minor",
      },
      figures("Items", depth),
      oldestColumn((it) => it),
    ],
    none: empty("check", "Nothing waits", "Customers have taken all their receipts and replies."),
  });
  return [
    unanswered.length > 0 &&
      notice("warn", `No answer from ${count(unanswered.length)} of the mailboxes.`),
    rows,
  ];
}
