import { h, render, start } from "./lib/dom.js";

start(() => render(document.body, h("h1", "SMSluice")));
