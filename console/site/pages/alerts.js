import { h } from "../lib/dom.js";
import { counted, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { alertLink, isGrave } from "../parts/alerts.js";
import { badge, card, empty, heading, loaded, notice } from "../parts/layout.js";
import { filterBox, table, times } from "../parts/table.js";

/** @type {import("../parts/table.js").Column<Api.Alert>} */
const ALERT = {
  title: "Alert",
  value: (it) => `${words(it.kind)}: ${it.subject} ${it.summary}`,
  cell: (it) => [alertLink(it), h("div.muted", it.summary)],
  style: "prose",
};

/** @param {Api.Alert} alert @param {string} text */
const raised = (alert, text) => badge(isGrave(alert) ? "bad" : "warn", text);

export function alertsPage() {
  const answer = live("/api/alerts");
  const webhook = answer.data?.webhook;
  const about =
    webhook === null
      ? ["Set ", h("code", "alerts.webhook_url"), " to be told of these wherever you are."]
      : "Each change also goes to your webhook.";
  return [
    heading("Alerts", answer.data && about),
    webhook?.last_error &&
      notice(
        "warn",
        `The webhook has yet to take ${counted(webhook.unsent, "change")}: ${webhook.last_error}`,
      ),
    card("Active", loaded(answer, active)),
    card(
      { title: "History", actions: filterBox("history", "Filter history") },
      loaded(answer, history),
    ),
  ];
}

/** @param {Api.Alerts} alerts */
function active({ active }) {
  return table({
    id: "active",
    rows: active,
    key: (it) => `${it.kind} ${it.subject}`,
    columns: [
      { title: "State", cell: (it) => raised(it, "Active"), style: "minor" },
      ALERT,
      times("Raised", (it) => it.raised_at),
    ],
    none: empty(
      "check",
      "No active alerts",
      "Suppliers, backlogs, balances and disks are being watched.",
    ),
  });
}

/** @param {Api.Alerts} alerts */
function history({ history }) {
  return table({
    id: "history",
    rows: history,
    key: (it) => `${it.time} ${it.kind} ${it.subject} ${it.state}`,
    columns: [
      {
        title: "State",
        value: (it) => it.state,
        cell: (it) => (it.state === "raised" ? raised(it, "Raised") : badge("good", "Cleared")),
      },
      ALERT,
      times("Time", (it) => it.time),
    ],
    none: empty(
      "bell",
      "No alerts so far",
      "Each one is listed here when it is raised, and again when it clears.",
    ),
  });
}
