import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, counted } from "../lib/format.js";
import { live, mayChange, ONCE } from "../lib/live.js";
import { href } from "../lib/place.js";
import { verdictOf } from "../parts/changes.js";
import { adminButton, button, Task, typed } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { badge, card, heading, loaded, muted, notice, padded, when } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** It outlives a visit to another page. @type {{ text: string, parent: number, verdict?: Api.Verdict } | null} */
let draft = null;
const task = new Task();

addEventListener("beforeunload", (event) => {
  if (draft) event.preventDefault();
});

export function cataloguePage() {
  const history = live("/api/catalogue/versions");
  const current = history.data?.versions.at(-1)?.version;
  const text = current
    ? live("/api/catalogue", { version: draft?.parent ?? current }, ONCE)
    : { error: history.error };
  const actions = [
    button("Discard", discard, { disabled: !draft }),
    adminButton("Check", () => task.run(check), { disabled: !draft }),
    adminButton("Publish…", () => task.run(askToPublish), { class: "primary", disabled: !draft }),
  ];
  const note = current && [
    `version ${draft?.parent ?? current} `,
    draft && badge("warn", "Edited"),
  ];
  return [
    heading(
      "Catalogue",
      "Customers, suppliers and routes. A published change reaches every node, without a restart.",
    ),
    draft &&
      current !== draft.parent &&
      notice(
        "warn",
        `Version ${current} was published while you edited. Copy your changes, discard, and make them again.`,
      ),
    h(
      "div.split",
      card({ title: "Text", note, actions }, loaded(text, editor)),
      h(
        "div.stack",
        (draft?.verdict || task.error) &&
          card("Check", padded(task.complaint(), draft?.verdict && verdictOf(draft.verdict))),
        card("Versions", loaded(history, versions)),
      ),
    ),
  ];
}

/** @param {Api.Gets["/api/catalogue"]} published */
function editor({ version, text }) {
  const value = draft?.text ?? text;
  /** @param {Event} event */
  const oninput = (event) => {
    draft = typed(event) === text ? null : { text: typed(event), parent: version };
  };
  const rows = value.split("\n").length;
  const numbers = Array.from({ length: rows }, (_, index) => index + 1).join(" ");
  const fault = draft?.verdict?.errors[0]?.line;
  return [
    h(
      "div.editor",
      h("div.numbers", { "aria-hidden": "true" }, numbers),
      fault &&
        h("div.fault", {
          key: `line ${fault}`,
          style: { "--line-number": fault },
          created: bringIntoView,
        }),
      h("textarea", {
        "aria-label": "Catalogue text",
        rows: rows + 1,
        wrap: "off",
        spellcheck: "false",
        readonly: !mayChange(),
        value,
        oninput,
      }),
    ),
    h("footer.more", muted("A hidden secret that you leave in place is kept. Comments are not.")),
  ];
}

/** @param {Element} element */
function bringIntoView(element) {
  element.scrollIntoView({ block: "nearest" });
}

function discard() {
  ask({
    title: "Discard your changes",
    body: () => h("p", "The text goes back to the version in force."),
    action: "Discard",
    isGrave: true,
    async submit() {
      [draft, task.error] = [null, ""];
      return "Discarded.";
    },
  });
}

async function check() {
  const checked = draft;
  if (checked)
    checked.verdict = await post("/api/catalogue/check", {
      text: checked.text,
      parent: checked.parent,
    });
}

async function askToPublish() {
  await check();
  if (!draft?.verdict?.is_valid) return;
  const { text, parent, verdict } = draft;
  ask({
    title: "Publish the catalogue",
    body: () => verdictOf(verdict),
    action: `Publish ${counted(verdict.changes.length, "change")}`,
    isReady: () => verdict.changes.length > 0,
    async submit() {
      const { version } = await post("/api/catalogue", { text, parent });
      draft = null;
      return `Version ${version} is in force.`;
    },
  });
}

/** @param {{ versions: Api.Version[] }} history */
function versions({ versions }) {
  /** @param {Api.Version} it */
  const link = (it) => [
    h("a", { href: href(["catalogue", String(it.version)]) }, `Version ${it.version}`),
    " ",
    it === versions.at(-1) && badge("good", "In force"),
  ];
  return table({
    id: "versions",
    rows: versions.toReversed(),
    key: (it) => it.version,
    columns: [
      {
        title: "Version",
        cell: (it) => [
          link(it),
          h("div.muted", `${capital(it.cause)}, ${counted(it.changes, "change")}`),
        ],
      },
      { title: "Published", cell: (it) => when(it.published_at), style: "number" },
    ],
  });
}
