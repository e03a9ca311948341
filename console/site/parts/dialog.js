// The question before a change, and the word after it.

import { h, redraw } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { button, form, Task } from "./controls.js";
import { notice } from "./layout.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Values } from "./controls.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {() => Child} body
 * @property {string | (() => string)} action The button's text.
 * @property {boolean} [isGrave] It cannot be undone.
 * @property {() => boolean} [isReady]
 * @property {(values: Values) => Promise<string>} submit Says what was done.
 */

const TOAST_MS = 6000;

/** @type {{ id: number, question: Question, task: Task, element?: HTMLDialogElement } | null} */
let open = null;
let asked = 0;
/** @type {{ tone: "good" | "bad", text: string } | null} */
let toast = null;

/** @param {Question} question */
export function ask(question) {
  open = { id: ++asked, question, task: new Task() };
  redraw();
}

export function dismiss() {
  open?.element?.close();
}

/** Makes a change that needs no question. @param {() => Promise<string>} work Says what was done. */
export async function attempt(work) {
  const task = new Task();
  await task.run(async () => tell("good", await work()));
  if (task.error) tell("bad", task.error);
  refresh();
}

/** @param {"good" | "bad"} tone @param {string} text */
function tell(tone, text) {
  const mine = { tone, text };
  toast = mine;
  // A failure stays until it has been read.
  if (tone === "good") {
    setTimeout(() => {
      if (toast === mine) hush();
    }, TOAST_MS);
  }
  redraw();
}

function hush() {
  toast = null;
  redraw();
}

export function overlays() {
  const news = toast && [
    notice(toast.tone, toast.text),
    toast.tone === "bad" && button("Dismiss", hush),
  ];
  return [open && dialog(open), h("div.toast", { "aria-live": "polite" }, news)];
}

/** @param {NonNullable<typeof open>} state */
function dialog(state) {
  const { title, body, action, isGrave, isReady, submit } = state.question;
  const { task } = state;
  /** @param {Values} values */
  const confirm = async (values) => {
    if (isReady?.() === false) return;
    await task.run(async () => {
      tell("good", await submit(values));
      state.element?.close();
    });
    if (task.error && open !== state) tell("bad", task.error);
    refresh();
  };
  /** @param {HTMLDialogElement} element */
  const created = (element) => {
    state.element = element;
    element.showModal();
  };
  const onclose = () => {
    if (open === state) open = null;
  };
  return h(
    "dialog",
    { key: `dialog ${state.id}`, "aria-label": title, created, onclose },
    form(
      confirm,
      h("h2", title),
      body(),
      task.complaint(),
      h(
        "footer.actions",
        button("Cancel", dismiss),
        button(typeof action === "string" ? action : action(), null, {
          class: isGrave ? "danger" : "primary",
          disabled: isReady?.() === false,
          "aria-busy": String(task.isBusy),
        }),
      ),
    ),
  );
}
