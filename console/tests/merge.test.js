import assert from "node:assert/strict";
import { test } from "node:test";
import { merge } from "../site/lib/merge.js";

/** Each letter is a line. */
function merged(...texts) {
  const { text, clashes } = merge(...texts.map((it) => [...it].join("\n")));
  return [text.replaceAll("\n", ""), clashes];
}

test("changes to different lines are all kept", () => {
  assert.deepEqual(merged("abcdefg", "Abcdefgh", "abdEEfg"), ["AbdEEfgh", 0]);
});

test("a change that both made is made once", () => {
  assert.deepEqual(merged("abcde", "aXcde", "aXcdE"), ["aXcdE", 0]);
});

test("changes to the same line are both kept, between markers", () => {
  assert.deepEqual(merged("abcde", "aXcdE", "acde"), [
    "a<<<<<<< yoursX=======>>>>>>> theirscdE",
    1,
  ]);
});

test("an edit that meets no other comes through whole", () => {
  const texts = ["a", "b"];
  for (const text of texts) if (text.length < 5) texts.push(`${text}a`, `${text}b`);
  for (const base of texts) {
    for (const edit of texts) {
      assert.deepEqual(merged(base, edit, base), [edit, 0]);
      assert.deepEqual(merged(base, base, edit), [edit, 0]);
    }
  }
});
