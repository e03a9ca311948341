import { address, Problem, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { signIn } from "../lib/session.js";
import { button, field, form, input, Task } from "../parts/controls.js";

const task = new Task();

/** @param {import("../parts/controls.js").Values} values */
async function tryToken({ token = "" }) {
  // People paste the whole link too.
  const bearer = token.trim().replace(/^.*#token=/, "");
  const wrong = new Error("That is not this node's token.");
  if (!/^[!-~]+$/.test(bearer)) throw wrong;
  await request(address("/api/whoami"), { bearer }).catch((error) => {
    throw error instanceof Problem && error.status === 401 ? wrong : error;
  });
  signIn(bearer);
}

export function signInPage() {
  document.title = "Sign in · SMSluice";
  /** @param {HTMLElement} element */
  const created = (element) => element.focus();
  return h(
    "main.sign-in",
    form(
      (values) => task.run(() => tryToken(values)),
      h("img", { src: "console/icon.svg", alt: "" }),
      h("h1", "Sign in to SMSluice"),
      h(
        "p.muted",
        "On the node, ",
        h("code", "smsluice console"),
        " prints a link that signs you in, and ",
        h("code", "smsluice admin-token"),
        " prints the token.",
      ),
      field("Token", input("token", { type: "password", required: true, created })),
      task.complaint(),
      button("Sign in", null, { class: "primary" }),
    ),
  );
}
