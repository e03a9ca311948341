import { address, post, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, counted } from "../lib/format.js";
import { live, mayChange, ONCE } from "../lib/live.js";
import { merge } from "../lib/merge.js";
import { href } from "../lib/place.js";
import { verdictOf } from "../parts/changes.js";
import { adminButton, button, Task, typed } from "../parts/controls.js";
import { ask, attempt } from "../parts/dialog.js";
import { badge, card, heading, loaded, muted, notice, padded, when } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** `base` is the text of version `parent`. @typedef {{ text: string, base: string, parent: number, verdict?: Api.Verdict }} Draft */

const KEY = "draft";

/** It outlives a visit to another page, and a reload. @type {Draft | null} */
let draft = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
const task = new Task();

// Closing the tab would lose it.
addEventListener("beforeunload", (event) => {
  if (draft) event.preventDefault();
});

/** @param {Draft} edit */
function keep(edit) {
  if (edit.text === edit.base) return drop();
  [draft, task.error] = [edit, ""];
  try {
    sessionStorage.setItem(KEY, JSON.stringify(edit));
  } catch {
    // It is too long to store, and an older one must not come back in its place.
    sessionStorage.removeItem(KEY);
  }
}

function drop() {
  [draft, task.error] = [null, ""];
  sessionStorage.removeItem(KEY);
}

export function cataloguePage() {
  const history = live("/api/catalogue/versions");
  const current = history.data?.versions.at(-1)?.version;
  const published = current
    ? live("/api/catalogue", { version: current }, ONCE)
    : { error: history.error };
  // A draft needs nothing of the node, which may be away.
  const text = draft ? { data: { version: draft.parent, text: draft.base } } : published;
  const actions = [
    button("Discard", discard, { disabled: !draft }),
    adminButton("Check", () => task.run(check), { disabled: !draft }),
    adminButton("Publish…", () => task.run(askToPublish), { class: "primary", disabled: !draft }),
  ];
  const note = (draft || current) && [
    `version ${draft?.parent ?? current} `,
    draft && badge("warn", "Edited"),
  ];
  return [
    heading(
      "Catalogue",
      "Customers, suppliers and routes. A published change reaches every node, without a restart.",
    ),
    draft &&
      current &&
      current !== draft.parent &&
      notice(
        "warn",
        `Version ${current} was published while you edited. `,
        button("Merge it into my text", () => attempt(catchUp), { class: "small" }),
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
  const oninput = (event) => keep({ text: typed(event), base: text, parent: version });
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

async function catchUp() {
  /** @type {Api.Gets["/api/catalogue"]} */
  const latest = await (await request(address("/api/catalogue"))).json();
  if (!draft) return "There is no edit to merge it into.";
  const { text, clashes } = merge(draft.base, draft.text, latest.text);
  keep({ text, base: latest.text, parent: latest.version });
  await task.run(check);
  if (clashes) {
    throw new Error(
      `Both changed the same lines in ${counted(clashes, "place")}. Keep what is right between <<<<<<< and >>>>>>>.`,
    );
  }
  return `Your changes are now on top of version ${latest.version}.`;
}

function discard() {
  ask({
    title: "Discard your changes",
    body: () => h("p", "The text goes back to the version in force."),
    action: "Discard",
    isGrave: true,
    async submit() {
      drop();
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
      drop();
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
