// One rate sheet, and how it differs from the prices in force.

import { download, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, capital, count, counted, moment, percent, words } from "../lib/format.js";
import { live, ONCE } from "../lib/live.js";
import { adminButton, button } from "../parts/controls.js";
import { ask, attempt } from "../parts/dialog.js";
import { badge, card, empty, heading, loaded, notice, tiles, within } from "../parts/layout.js";
import { awaitsDecision, sheetBadge } from "../parts/sheets.js";
import { amounts, figures, filterBox, table } from "../parts/table.js";

/** @typedef {{ side: string, name: string, number: number }} Which */

const MOST_CHANGES = 1000;
/** @type {Record<string, import("../parts/layout.js").Tone>} */
const TONES = { withdrawn: "bad", zeroed: "bad", raised: "warn", lowered: "info", added: "good" };

/** @param {string} side @param {string} name @param {string} number */
export function sheetPage(side, name = "", number = "") {
  const which = { side, name, number: Number(number) };
  // The node reads the whole file to answer this.
  const answer = live("/api/rates/sheet", { ...which, limit: MOST_CHANGES }, ONCE);
  const sheet = answer.data?.sheet;
  const isOpen = sheet && awaitsDecision(sheet);
  /** @param {Api.Gets["/api/rates/sheet"]} data */
  const body = ({ sheet, difference }) => [
    sheet.reasons.map((reason) => notice(isOpen ? "warn" : "plain", capital(reason))),
    sheet.notes.map((note) => notice("info", capital(note))),
    summary(difference?.counts ?? sheet.counts),
    difference && changes(which, difference),
  ];
  return [
    heading(
      within("rates", "Rate sheets", sheet?.file ?? "Sheet", " ", sheet && sheetBadge(sheet)),
      sheet && `For ${side} ${name}. ${bytes(sheet.size)}, dated ${moment(sheet.dated)}.`,
      isOpen && [
        saveButton("Download", which, "new"),
        adminButton("Reject…", () => askToDecide(which, sheet, false)),
        adminButton("Approve…", () => askToDecide(which, sheet, true), { class: "primary" }),
      ],
    ),
    loaded(answer, body),
  ];
}

/** @param {Api.SheetCounts | null} it */
function summary(it) {
  if (!it) return null;
  return tiles(
    { label: "Destinations", value: count(it.after), note: `${count(it.before)} before` },
    { label: "Withdrawn", value: count(it.withdrawn), tone: it.withdrawn > 0 && "bad" },
    { label: "Dropped to zero", value: count(it.zeroed), tone: it.zeroed > 0 && "bad" },
    { label: "Raised", value: count(it.raised), tone: it.raised > 0 && "warn" },
    { label: "Lowered", value: count(it.lowered) },
    { label: "Added", value: count(it.added) },
  );
}

/** @param {Which} which @param {Api.SheetDifference} difference */
function changes(which, { changes, total, old_currency, new_currency }) {
  const note =
    total > changes.length
      ? `the gravest ${count(changes.length)} of ${count(total)}`
      : "from the prices in force";
  /** @param {number} share */
  const format = (share) => (share < 0 ? "−" : "+") + percent(Math.abs(share));
  return card(
    {
      title: "Difference",
      note,
      actions: [filterBox("changes", "Filter"), saveButton("Download CSV", which, "difference")],
    },
    table({
      id: "changes",
      rows: changes,
      columns: [
        { title: "Destination", value: (it) => it.destination },
        {
          title: "Change",
          value: (it) => it.change,
          cell: (it) => badge(TONES[it.change] ?? "plain", words(it.change)),
        },
        amounts("Now", (it) => [it.old, old_currency]),
        amounts("In the sheet", (it) => [it.new, new_currency]),
        figures(
          "By",
          (it) =>
            it.new && Number(it.old) && old_currency === new_currency
              ? Number(it.new) / Number(it.old) - 1
              : null,
          { format, style: "minor" },
        ),
        {
          title: "From",
          value: (it) => (it.effective ? moment(it.effective) : "At once"),
          style: "minor",
        },
      ],
      none: empty("check", "No price differs", "Approving it would change nothing."),
    }),
  );
}

/** @param {string} text @param {Which} sheet @param {string} which */
function saveButton(text, sheet, which) {
  return button(text, () =>
    attempt(() => download("/api/rates/file", { ...sheet, which }).then(() => "Downloaded.")),
  );
}

/** @param {Which} which @param {Api.Sheet} sheet @param {boolean} approves */
function askToDecide(which, { file, counts }, approves) {
  const withdrawn = counts?.withdrawn
    ? ` It withdraws ${counted(counts.withdrawn, "destination")}.`
    : "";
  const effect = approves
    ? `replaces all prices of ${which.side} ${which.name}, on every node.${withdrawn}`
    : "is set aside, and the prices in force stay.";
  ask({
    title: approves ? "Approve this sheet" : "Reject this sheet",
    body: () => h("p", h("strong", file), ` ${effect}`),
    action: approves ? "Approve" : "Reject",
    async submit() {
      const { state } = await post(approves ? "/api/rates/approve" : "/api/rates/reject", which);
      return `${file} is ${state}.`;
    },
  });
}
