// Joins two edits of one text, line by line.

/** Lines `from` up to `to` of the original become `lines`. @typedef {{ from: number, to: number, lines: string[] }} Hunk */

/** Past this many pairs of lines, all between the first change and the last counts as one. */
const MOST_PAIRS = 25_000_000;

/**
 * Where both changed the same lines, both are kept between markers, as git does.
 * @param {string} base @param {string} mine @param {string} theirs
 */
export function merge(base, mine, theirs) {
  const original = base.split("\n");
  const sides = [hunks(original, mine.split("\n")), hunks(original, theirs.split("\n"))];
  /** @type {{ from: number, to: number }[]} */
  const spans = [];
  for (const { from, to } of sides.flat().sort((a, b) => a.from - b.from)) {
    const last = spans.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else spans.push({ from, to });
  }
  let clashes = 0;
  const joined = spans.map(({ from, to }) => {
    const [ours, others] = sides.map((side) => {
      const within = side.filter((it) => it.from >= from && it.to <= to);
      return within.length ? apply(original, within, from, to) : null;
    });
    if (!ours || !others || ours.join("\n") === others.join("\n")) {
      return { from, to, lines: ours ?? others ?? [] };
    }
    clashes++;
    return { from, to, lines: ["<<<<<<< yours", ...ours, "=======", ...others, ">>>>>>> theirs"] };
  });
  return { text: apply(original, joined, 0, original.length).join("\n"), clashes };
}

/** @param {string[]} original @param {Hunk[]} changes @param {number} start @param {number} end */
function apply(original, changes, start, end) {
  const pieces = changes.flatMap(({ from, lines }, index) => [
    original.slice(changes[index - 1]?.to ?? start, from),
    lines,
  ]);
  return [...pieces, original.slice(changes.at(-1)?.to ?? start, end)].flat();
}

/** The fewest changes, by the longest common subsequence. @param {string[]} old @param {string[]} edited @returns {Hunk[]} */
function hunks(old, edited) {
  let [start, oldEnd, editedEnd] = [0, old.length, edited.length];
  const bothGoOn = () => start < oldEnd && start < editedEnd;
  while (bothGoOn() && old[start] === edited[start]) start++;
  while (bothGoOn() && old[oldEnd - 1] === edited[editedEnd - 1]) {
    oldEnd--;
    editedEnd--;
  }
  const [a, b] = [old.slice(start, oldEnd), edited.slice(start, editedEnd)];
  if (a.length * b.length > MOST_PAIRS) return [{ from: start, to: oldEnd, lines: b }];

  const width = b.length + 1;
  const lengths = new Uint16Array((a.length + 1) * width);
  /** How many lines `a` from `i` shares with `b` from `j`. @param {number} i @param {number} j */
  const shared = (i, j) => lengths[i * width + j] ?? 0;
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      lengths[i * width + j] =
        a[i] === b[j] ? shared(i + 1, j + 1) + 1 : Math.max(shared(i + 1, j), shared(i, j + 1));
    }
  }
  const found = [];
  for (let [i, j] = [0, 0]; i < a.length || j < b.length; i++, j++) {
    const [from, first] = [i, j];
    while (a[i] !== b[j]) {
      if (j === b.length || (i < a.length && shared(i + 1, j) >= shared(i, j + 1))) i++;
      else j++;
    }
    if (i > from || j > first) {
      found.push({ from: start + from, to: start + i, lines: b.slice(first, j) });
    }
  }
  return found;
}
