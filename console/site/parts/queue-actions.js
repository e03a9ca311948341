// Pausing, moving and purging. A move or a purge takes only what was counted for the user.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, sum } from "../lib/format.js";
import { live } from "../lib/live.js";
import { depth } from "./accounts.js";
import { field, input, select, supplierNames, typed } from "./controls.js";
import { ask, attempt } from "./dialog.js";
import { notice } from "./layout.js";

/** @typedef {{ supplier?: string | null, customer?: string | null, lane?: string | null }} Scope */

/** Such as "acme's bulk messages for carrier". @param {Scope} scope */
export function describe({ supplier, customer, lane }) {
  return `${customer ? `${customer}'s` : "all"} ${lane ? `${lane} ` : ""}messages for ${supplier ?? "every supplier"}`;
}

/** @param {Scope} scope */
export function askToPause(scope) {
  ask({
    title: "Pause sending",
    body: () =>
      h(
        "p",
        "This holds back ",
        h("strong", describe(scope)),
        " until you resume. New ones are still accepted, and any may expire while they wait.",
      ),
    action: "Pause",
    submit: () => change("/api/queues/pause", scope, "Paused"),
  });
}

/** @param {Scope} scope */
export function resume(scope) {
  attempt(() => change("/api/queues/resume", scope, "Resumed"));
}

/** @param {"/api/queues/pause" | "/api/queues/resume"} path @param {Scope} scope @param {string} done */
async function change(path, scope, done) {
  const { unanswered } = await post(path, scope);
  if (unanswered.length) throw new Error(`No answer from ${unanswered.join(", ")}. Try again.`);
  return `${done} ${describe(scope)}.`;
}

/** @param {Scope} scope */
export const askToMove = (scope) => askToClear(scope, true);
/** @param {Scope} scope */
export const askToPurge = (scope) => askToClear(scope, false);

/** @param {Scope} scope @param {boolean} isMove */
function askToClear(scope, isMove) {
  const verb = isMove ? "Move" : "Purge";
  const given = { to: "", prefix: "", minutes: "", word: "" };
  /** The first full count. Whatever is accepted later is left alone. @type {Api.Listing | undefined} */
  let first;
  const filter = () => ({
    ...scope,
    prefix: given.prefix.trim() || null,
    older_than_ms: Math.round(Number(given.minutes) * 60_000) || null,
    as_of: first?.as_of,
  });
  const isEverything = () => Object.values({ ...filter(), as_of: null }).every((it) => !it);
  /** @param {Api.Listing} listing */
  const size = ({ queues }) =>
    sum(
      queues.filter((it) => it.supplier !== given.to),
      depth,
    );
  const survey = () => {
    const now = live("/api/queues", scope);
    if (!first || first.unanswered.length) first = now.data;
    const { prefix, older_than_ms } = filter();
    const { data, error } =
      first && (prefix || older_than_ms) ? live("/api/queues", filter()) : now;
    const silent = data?.unanswered.filter((name) => name !== given.to) ?? [];
    const fault = error?.message ?? (silent.length > 0 && `No answer from ${silent.join(", ")}.`);
    if (!first || !data || data.is_counting || fault) return { fault, total: null };
    // Only a count by prefix or age heeds `as_of`: any other grows as messages come.
    return { fault, total: Math.min(size(first), size(data)) };
  };
  /** @param {keyof typeof given} name */
  const bound = (name) => ({
    value: given[name],
    /** @param {Event} event */
    oninput(event) {
      given[name] = typed(event);
    },
  });
  const phrase = `${verb.toLowerCase()} all`;
  const tally = () => {
    const { fault, total } = survey();
    if (fault) return notice("bad", fault);
    if (total === null) return notice("info", "Counting…");
    if (!total) return notice("info", "No such message is waiting.");
    const effect = isMove
      ? "will move"
      : "will be deleted, each with its receipt. This cannot be undone";
    return notice(
      "warn",
      h("strong", counted(total, "message")),
      ` ${effect}. Any that have been sent by then, or are being sent, are left out.`,
    );
  };
  const targets = () => supplierNames().filter((name) => name !== scope.supplier);
  ask({
    title: `${verb} messages`,
    body: () => [
      h("p", "Of ", h("strong", describe(scope)), ", those that waited when this opened."),
      isMove &&
        field(
          "Move to",
          select("to", [["", "Choose a supplier"], ...targets()], {
            required: true,
            ...bound("to"),
          }),
        ),
      h(
        "div.pair",
        field(
          "Only numbers that start with",
          input("prefix", { placeholder: "+44", ...bound("prefix") }),
        ),
        field(
          "Only older than (minutes)",
          input("minutes", { type: "number", min: 0, step: "any", ...bound("minutes") }),
        ),
      ),
      tally(),
      isEverything() &&
        field(`That is every queue. Type "${phrase}" to go on`, input("word", bound("word"))),
    ],
    action() {
      const { total } = survey();
      return total ? `${verb} ${counted(total, "message")}` : verb;
    },
    isGrave: !isMove,
    isReady: () =>
      Boolean(survey().total) && (!isEverything() || given.word.trim().toLowerCase() === phrase),
    async submit() {
      const order = { filter: filter(), all: isEverything(), to: given.to || null };
      await post(isMove ? "/api/queues/move" : "/api/queues/purge", order);
      return isMove ? `The move to ${given.to} has started.` : "The purge has started.";
    },
  });
}
