// Buttons, fields and forms.

import { h, redraw } from "../lib/dom.js";
import { live, mayChange, SELDOM } from "../lib/live.js";
import { adjust, here } from "../lib/place.js";
import { notice } from "./layout.js";

/** @import { Child, Children, Props } from "../lib/dom.js" */
/** @typedef {Record<string, string | undefined>} Values */
/** @typedef {(string | [value: string, text: string])[]} Choices */

/** @param {Child} text @param {(() => unknown) | null} onclick Null submits the form. @param {Props} props */
export function button(text, onclick, props = {}) {
  const action = onclick ? { type: "button", onclick } : { type: "submit" };
  return h("button.button", { ...action, ...props }, text);
}

/** A button that the read-only role cannot press. @type {typeof button} */
export function adminButton(text, onclick, props = {}) {
  const barred = { disabled: true, title: "This needs the admin token" };
  return button(text, onclick, { ...props, ...(!mayChange() && barred) });
}

/** @param {string} text @param {string} href */
export const linkButton = (text, href) => h("a.button", { href }, text);

/** @param {string} label @param {Child} control @param {Child} [hint] */
export function field(label, control, hint) {
  return h("div.field", h("label", h("span", label), control), hint && h("small.muted", hint));
}

/** @param {string} name @param {Props} props */
export function input(name, props = {}) {
  return h("input", { name, autocomplete: "off", spellcheck: "false", ...props });
}

/** @param {string} name @param {Choices} choices @param {Props} props */
export function select(name, choices, props = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  // A link may name one that has gone, or that is yet to be listed.
  const given = String(props.value ?? "");
  if (given && !pairs.some(([value]) => value === given)) pairs.push([given, given]);
  const options = pairs.map(([value, text]) => h("option", { key: value, value }, text));
  return h("select", { name, ...props }, options);
}

/** @param {Event} event */
export function typed({ target }) {
  return /** @type {HTMLInputElement} */ (target).value;
}

/** A choice that is kept in the URL. @param {string} name @param {string} label @param {Choices} choices */
export function chooser(name, label, choices) {
  /** @param {Event} event */
  const onchange = (event) => adjust({ [name]: typed(event), before: null });
  return select(name, choices, { "aria-label": label, value: here().query[name] ?? "", onchange });
}

/** The URL's value of an option, or else the usual one. @param {string} name @param {string[]} values @param {string} usual */
export function chosen(name, values, usual) {
  return values.find((value) => value === here().query[name]) ?? usual;
}

/** A row of buttons that sets an option in the URL. @param {string} name @param {string} label @param {[string, string][]} choices @param {string} current */
export function segments(name, label, choices, current) {
  const buttons = choices.map(([value, text]) => {
    const onclick = () => adjust({ [name]: value });
    return h(
      "button",
      { type: "button", "aria-pressed": String(value === current), onclick },
      text,
    );
  });
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

export function customerNames() {
  return live("/api/customers", {}, SELDOM).data?.customers.map(({ name }) => name) ?? [];
}

export function supplierNames() {
  return live("/api/suppliers", {}, SELDOM).data?.suppliers.map(({ name }) => name) ?? [];
}

export const customerChooser = () =>
  chooser("customer", "Customer", [["", "Any customer"], ...customerNames()]);
export const supplierChooser = () =>
  chooser("supplier", "Supplier", [["", "Any supplier"], ...supplierNames()]);

/** Links through a listing that comes a page at a time. @param {string | number | null} next @param {string} text */
export function pager(next, text = "Older") {
  const { before } = here().query;
  if (!before && next === null) return null;
  return h(
    "footer.more",
    button("Newest", () => adjust({ before: null }), { disabled: !before }),
    button(text, () => adjust({ before: next }), { disabled: next === null }),
  );
}

/** @param {(values: Values) => unknown} submit @param {Children} content */
export function form(submit, ...content) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const entries = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
    submit(Object.fromEntries(entries.map(([name, value]) => [name, String(value)])));
  };
  return h("form", { onsubmit }, content);
}

/** Something that the user sets off, once at a time, and that may fail. */
export class Task {
  isBusy = false;
  error = "";

  /** @param {() => Promise<unknown>} work */
  async run(work) {
    if (this.isBusy) return;
    [this.isBusy, this.error] = [true, ""];
    try {
      await work();
    } catch (error) {
      this.error = error instanceof Error ? error.message : String(error);
    }
    this.isBusy = false;
    redraw();
  }

  complaint() {
    return this.error && notice("bad", this.error);
  }
}
