// One version of the catalogue.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { live, ONCE } from "../lib/live.js";
import { go } from "../lib/place.js";
import { difference, verdictOf } from "../parts/changes.js";
import { adminButton, Task } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { badge, card, heading, loaded, padded, within } from "../parts/layout.js";

/** A failure belongs to the version on whose page it happened. */
let last = { version: "", task: new Task() };

/** @param {string} version */
export function versionPage(version) {
  if (last.version !== version) last = { version, task: new Task() };
  const { task } = last;
  const versions = live("/api/catalogue/versions").data?.versions ?? [];
  const [it, current] = [versions.find((it) => it.version === Number(version)), versions.at(-1)];
  const rollBack =
    it &&
    current &&
    it !== current &&
    (() => task.run(() => askToRollBack(it.version, current.version)));
  /** @param {{ text: string }} catalogue */
  const whole = ({ text }) =>
    h("textarea.listing", {
      "aria-label": "Catalogue text",
      rows: 24,
      wrap: "off",
      readonly: true,
      value: text,
    });
  return [
    heading(
      within(
        "catalogue",
        "Catalogue",
        `Version ${version} `,
        it && it === current && badge("good", "In force"),
      ),
      it &&
        `Published ${moment(it.published_at)} on ${it.host} (${[it.cause, it.by].filter(Boolean).join(", by ")}).`,
      rollBack && adminButton("Roll back to this…", rollBack),
    ),
    task.complaint(),
    card(
      { title: "Changes", note: "from the version before" },
      loaded(live("/api/catalogue/versions/{version}", { version }, ONCE), ({ changes }) =>
        padded(difference(changes)),
      ),
    ),
    card("Text", loaded(live("/api/catalogue", { version }, ONCE), whole)),
  ];
}

/** @param {number} version @param {number} parent */
async function askToRollBack(version, parent) {
  const verdict = await post("/api/catalogue/rollback/check", { version, parent });
  ask({
    title: `Roll back to version ${version}`,
    body: () => [
      h("p.muted", "This publishes a new version, with these changes from the one in force."),
      verdictOf(verdict),
    ],
    action: "Roll back",
    isReady: () => verdict.is_valid && verdict.changes.length > 0,
    async submit() {
      const published = await post("/api/catalogue/rollback", { version, parent });
      go(["catalogue"]);
      return `Version ${published.version} is in force.`;
    },
  });
}
