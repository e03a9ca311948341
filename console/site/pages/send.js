import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/place.js";
import { adminButton, customerNames, field, form, input, select, Task } from "../parts/controls.js";
import { card, heading, padded } from "../parts/layout.js";

/** @import { Values } from "../parts/controls.js" */

const task = new Task();
/** Kept for the next test. @type {Values} */
let last = { text: "A test from SMSluice" };

/** @param {Values} values */
async function send(values) {
  last = values;
  const { id } = await post("/api/test-messages", { ...values, from: values.from || undefined });
  go(["messages", id]);
}

export function sendPage() {
  const fields = form(
    (values) => task.run(() => send(values)),
    field(
      "Customer",
      select("customer", customerNames(), { required: true, value: last.customer }),
      "It goes by this customer's rules and prices. The customer gets no receipt.",
    ),
    h(
      "div.pair",
      field("From", input("from", { value: last.from, placeholder: "Optional" })),
      field(
        "To",
        input("to", { value: last.to, type: "tel", required: true, placeholder: "+447700900123" }),
      ),
    ),
    field("Text", h("textarea", { name: "text", rows: 4, required: true, value: last.text })),
    task.complaint(),
    adminButton("Send", null, { class: "primary", "aria-busy": String(task.isBusy) }),
  );
  return [
    heading("Test send", "Send a real message, and follow its timeline."),
    h("div.slim", card("Message", padded(fields))),
  ];
}
