import assert from "node:assert/strict";
import { test } from "node:test";
import { visible } from "../site/lib/dom.js";
import { duration, money, percent } from "../site/lib/format.js";

test("an amount keeps every digit", () => {
  assert.equal(money("9007199254740993.000000001", "EUR"), "9,007,199,254,740,993.000000001 EUR");
  assert.deepEqual(
    ["-1234.5", "0", "100", null].map((it) => money(it)),
    ["−1,234.50", "0.00", "100.00", "–"],
  );
});

test("only a perfect share reads 100%", () => {
  assert.deepEqual([1, 0.99999, 0.57, 0, null].map(percent), ["100%", "99.9%", "57.0%", "0%", "–"]);
});

test("a duration has two units at most", () => {
  const spans = [0, 999, 1900, 59_999, 61_000, 3_600_000, 90_061_000];
  assert.deepEqual(spans.map(duration), [
    "0 ms",
    "999 ms",
    "1.9 s",
    "59 s",
    "1 min 1 s",
    "1 h",
    "1 d 1 h",
  ]);
});

test("controls and changes of direction are spelt out, and other text is left", () => {
  assert.equal(visible("a\x1b[2J\n\u009b\u202e\u061c"), "a\\x1b[2J\\x0a\\x9b\\u{202e}\\u{61c}");
  assert.equal(visible("<b>Café 👩‍🚀 שלום</b>"), "<b>Café 👩‍🚀 שלום</b>");
});
