// What surrounds every page: the menu, the search box, and whether the node answers.

import { h, redraw, visible } from "./lib/dom.js";
import { clock } from "./lib/format.js";
import { contact, identity, live, refresh } from "./lib/live.js";
import { go, here, href } from "./lib/place.js";
import { signOut } from "./lib/session.js";
import { isDark, switchTheme } from "./lib/theme.js";
import { isGrave } from "./parts/alerts.js";
import { button, form, input } from "./parts/controls.js";
import { dismiss, overlays } from "./parts/dialog.js";
import { icon } from "./parts/icons.js";
import { badge, empty, notice } from "./parts/layout.js";
import { GROUPS } from "./sections.js";

/** @import { Icon } from "./parts/icons.js" */

let isMenuOpen = false;
let lastPath = here().path.join("/");

export function shell() {
  const [first = "", ...rest] = here().path;
  const section = Object.values(GROUPS)
    .flat()
    .find(({ path }) => path === first);
  const alerts = live("/api/alerts").data?.active ?? [];
  const names = [...rest.slice(-1), section?.title ?? "No such page", "SMSluice"];
  const title = visible(`${alerts.length ? `(${alerts.length}) ` : ""}${names.join(" · ")}`);
  if (document.title !== title) document.title = title;
  const page = guarded(() => (rest.length ? section?.item?.(...rest) : section?.page()));
  const missing = empty(
    "search",
    "There is no such page",
    h("a", { href: "#/" }, "Go to the overview"),
  );
  return h(
    "div.shell",
    { key: "shell", class: isMenuOpen && "menu-open" },
    button("Skip to the page", focusPage, { class: "skip" }),
    menu(first, alerts),
    isMenuOpen && h("div.scrim", { onclick: closeMenu }),
    h(
      "div.content",
      topBar(),
      contact.isLost && h("div.lost", lostContact()),
      h(
        "main",
        { tabindex: -1, class: contact.isLost && "stale" },
        h("div.page", { key: here().path.join("/") }, page ?? missing),
      ),
    ),
    overlays(),
  );
}

/** One broken page must not take the menu with it. @param {() => import("./lib/dom.js").Child} page */
function guarded(page) {
  try {
    return page();
  } catch (error) {
    reportError(error);
    return empty("warning", "This page could not be drawn", String(error));
  }
}

/** @param {string} current @param {Api.Alert[]} alerts */
function menu(current, alerts) {
  const me = identity();
  const tally = h(`span.tally.${alerts.some(isGrave) ? "bad" : "warn"}`, alerts.length);
  const groups = Object.entries(GROUPS).map(([group, sections]) => [
    h("h2", group),
    sections.map(({ path, title, icon: picture }) =>
      h(
        "a",
        { href: href([path]), "aria-current": path === current && "page", onclick: closeMenu },
        icon(picture),
        title,
        path === "alerts" && alerts.length > 0 && tally,
      ),
    ),
  ]);
  return h(
    "aside.menu",
    h(
      "div.brand",
      h("img", { src: "console/icon.svg", alt: "" }),
      "SMSluice",
      iconButton("cross", "Close the menu", closeMenu, "narrow"),
    ),
    h("nav", { "aria-label": "Pages" }, groups),
    me && h("footer.muted", h("div", me.host), h("div", `${me.version} · ${me.engine} engine`)),
  );
}

function closeMenu() {
  isMenuOpen = false;
  redraw();
}

function openMenu() {
  isMenuOpen = true;
}

/** @param {{ q?: string }} values */
function search({ q }) {
  const { path, query } = here();
  const filters = path.join("/") === "messages" ? query : {};
  go(["messages"], { ...filters, q: q?.trim(), before: null });
  // The same search may find more by now.
  refresh();
}

function topBar() {
  const box = input("q", {
    id: "search",
    type: "search",
    "aria-label": "Find a message",
    "aria-keyshortcuts": "/",
    placeholder: "Find a message by id or phone number",
    value: here().path.join("/") === "messages" ? (here().query.q ?? "") : "",
  });
  return h(
    "header.top",
    iconButton("menu", "Open the menu", openMenu, "narrow"),
    h("search", form(search, icon("search"), box, h("kbd", "/"))),
    identity()?.role === "read_only" && badge("plain", "Read-only"),
    h("span.wide", contact.isLost ? badge("bad", "Offline") : badge("good", "Live")),
    iconButton(isDark() ? "sun" : "moon", `Switch to ${isDark() ? "light" : "dark"}`, switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
}

/** @param {Icon} picture @param {string} label @param {() => void} onclick @param {string} style */
function iconButton(picture, label, onclick, style = "") {
  return button(icon(picture), onclick, {
    class: `bare ${style}`,
    "aria-label": label,
    title: label,
  });
}

function lostContact() {
  const since = contact.lastAt > 0 && ` What you see is from ${clock(contact.lastAt)}.`;
  return notice("bad", h("strong", "The node does not answer."), since, " Trying again…");
}

function focusPage() {
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** A new page starts at its top, as one that is loaded would. */
export function onMove() {
  dismiss();
  const path = here().path.join("/");
  if (path === lastPath) return;
  lastPath = path;
  scrollTo(0, 0);
  focusPage();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.key === "Escape") closeMenu();
  const isTyping =
    event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  const box = document.getElementById("search");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  if (!(box instanceof HTMLInputElement)) return;
  event.preventDefault();
  box.focus();
  box.select();
}
