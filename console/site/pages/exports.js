import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, capital, counted, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { adminButton } from "../parts/controls.js";
import { attempt } from "../parts/dialog.js";
import {
  badge,
  card,
  empty,
  facts,
  heading,
  loaded,
  muted,
  notice,
  padded,
  when,
} from "../parts/layout.js";

/** @type {Record<string, import("../parts/layout.js").Tone>} */
const TONES = {
  idle: "good",
  uploading: "info",
  renaming: "info",
  delayed: "bad",
  removed: "warn",
};

export function exportsPage() {
  const none = empty(
    "export",
    "No exports",
    "Add an ",
    h("code", "[exports.NAME]"),
    " table to the catalogue to have billing records written to a folder, local or over SFTP.",
  );
  return [
    heading("Exports", "Billing records, handed to other systems as files."),
    loaded(live("/api/exports"), ({ exports }) =>
      exports.length ? exports.map(exportCard) : h("div.card", none),
    ),
  ];
}

/** @param {Api.Export} it */
function exportCard({
  name,
  folder,
  state,
  waiting_records,
  waiting_files,
  oldest_waiting_at,
  last_file,
  last_error,
}) {
  const test = async () =>
    `${(await post("/api/exports/{name}/test", {}, { name })).folder} can be reached.`;
  const cut = async () => {
    await post("/api/exports/{name}/cut", {}, { name });
    return `What waits for ${name} is on its way.`;
  };
  const actions = folder && [
    adminButton("Test the folder", () => attempt(test)),
    adminButton("Send now", () => attempt(cut)),
  ];
  const waiting = [
    counted(waiting_records, "record"),
    waiting_files > 0 && ` and ${counted(waiting_files, "file")}`,
    oldest_waiting_at && [", the oldest from ", when(oldest_waiting_at)],
  ];
  return card(
    { title: name, note: badge(TONES[state] ?? "plain", words(state)), actions },
    padded(
      state === "delayed" && last_error && notice("bad", capital(last_error.text)),
      facts({
        Folder: folder && h("span.id", folder),
        Waiting: state === "unknown" ? muted("No billing node answered") : waiting,
        "Last file": last_file
          ? [
              h("div.id", last_file.name),
              muted([
                `${counted(last_file.records, "record")}, ${bytes(last_file.bytes)}, `,
                when(last_file.handed_over_at),
              ]),
            ]
          : muted("None yet"),
        "Last error": last_error && [when(last_error.at), ": ", last_error.text],
      }),
    ),
  );
}
