import { redraw, render, start } from "./lib/dom.js";
import { poll, watching } from "./lib/live.js";
import { shareBetweenTabs, signInByLink, token } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { signInPage } from "./pages/sign-in.js";
import { onKey, onMove, shell } from "./shell.js";

const POLL_CHECK_MS = 250;

applyTheme();
signInByLink();
shareBetweenTabs();
addEventListener("hashchange", () => {
  signInByLink();
  onMove();
  redraw();
});
addEventListener("keydown", onKey);
setInterval(poll, POLL_CHECK_MS);
start(() => watching(() => render(document.body, token() ? shell() : signInPage())));
