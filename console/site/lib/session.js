// The token. It lasts as long as the tab, and a new tab asks the open ones for it.

import { redraw } from "./dom.js";

const KEY = "token";
const tabs = new BroadcastChannel("session");

export function token() {
  return sessionStorage.getItem(KEY);
}

/** @param {string} given */
export function signIn(given) {
  sessionStorage.setItem(KEY, given);
  redraw();
}

export function forget() {
  sessionStorage.removeItem(KEY);
  redraw();
}

/** Signs every tab out. Loading afresh drops whatever the pages remember. */
export function signOut() {
  tabs.postMessage({ kind: "leave" });
  leave();
}

function leave() {
  // An unpublished catalogue may hold passwords.
  sessionStorage.clear();
  redraw();
  location.reload();
}

/** Takes the token out of a link like `#token=…`, so that it is not bookmarked or passed on. */
export function signInByLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get(KEY);
  if (!given) return;
  history.replaceState(null, "", "#/");
  signIn(given);
}

export function shareBetweenTabs() {
  tabs.onmessage = ({ data }) => {
    if (data.kind === "ask" && token()) tabs.postMessage({ kind: "answer", token: token() });
    if (data.kind === "answer" && !token()) signIn(data.token);
    if (data.kind === "leave") leave();
  };
  if (!token()) tabs.postMessage({ kind: "ask" });
}
