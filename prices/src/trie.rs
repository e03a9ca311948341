//! A map from destinations to small numbers, in one array, with a step for each digit.

use std::collections::VecDeque;

use crate::Destination;

const NONE: u32 = u32::MAX;

/// How many bits each set of symbols has. Not every processor that we are built for counts them.
static COUNTS: [u8; 1 << 12] = {
    let (mut counts, mut set) = ([0; _], 0usize);
    while set < 1 << 12 {
        counts[set] = set.count_ones() as u8;
        set += 1;
    }
    counts
};

#[derive(Clone, Copy, PartialEq)]
struct Node {
    /// A bit for each symbol that leads on.
    symbols: u16,
    /// Where those nodes lie, side by side. A leaf has the rest of its destination here instead,
    /// which saves a node and a cache miss for each symbol.
    link: u32,
    value: u32,
}

impl Node {
    fn child(&self, symbol: u8) -> Option<usize> {
        let bit = 1 << symbol;
        let before = COUNTS[usize::from(self.symbols & (bit - 1)) % COUNTS.len()];
        (self.symbols & bit != 0).then_some(self.link as usize + usize::from(before))
    }

    /// The symbols that lie between it and its value.
    fn tail(&self) -> Destination {
        Destination(if self.symbols == 0 { u64::from(self.link) << 32 } else { 0 })
    }
}

/// Nodes lie level by level, so the levels that every lookup passes stay in the cache.
#[derive(Clone, PartialEq)]
pub(crate) struct Trie(Box<[Node]>);

impl Trie {
    /// `entries` are sorted, with each destination once.
    pub fn new(entries: &[(Destination, u32)]) -> Self {
        let (mut nodes, mut waiting) = (Vec::new(), VecDeque::from([(0, entries)]));
        while let Some((depth, below)) = waiting.pop_front() {
            let (value, below) = match *below {
                [(only, value)] if only.len() <= depth + 8 => {
                    nodes.push(Node {
                        symbols: 0,
                        link: (only.0 << (4 * depth) >> 32) as u32,
                        value,
                    });
                    continue;
                }
                [(here, value), ..] if here.len() == depth => (value, &below[1..]),
                _ => (NONE, below),
            };
            let (link, mut symbols) = ((nodes.len() + 1 + waiting.len()) as u32, 0);
            for branch in below.chunk_by(|a, b| a.0.symbol(depth) == b.0.symbol(depth)) {
                symbols |= 1 << branch[0].0.symbol(depth);
                waiting.push_back((depth + 1, branch));
            }
            nodes.push(Node { symbols, link, value });
        }
        Self(nodes.into())
    }

    /// The longest start of `destination` whose value `pick` accepts, by its length.
    pub fn closest<T>(
        &self,
        mut destination: Destination,
        pick: impl Fn(u32) -> Option<T>,
    ) -> Option<(usize, T)> {
        loop {
            let (length, value) = self.longest(destination)?;
            match pick(value) {
                Some(picked) => return Some((length, picked)),
                None => destination = destination.cut(length.checked_sub(1)?),
            }
        }
    }

    pub fn get(&self, destination: Destination) -> Option<u32> {
        let (length, value) = self.longest(destination)?;
        (length == destination.len()).then_some(value)
    }

    fn longest(&self, mut rest: Destination) -> Option<(usize, u32)> {
        let (mut node, mut depth, mut best) = (&self.0[0], 0, (0, NONE));
        // No node has the symbol that ends a destination.
        while let Some(child) = node.child(rest.symbol(0)) {
            if node.value != NONE {
                best = (depth, node.value);
            }
            (node, depth, rest) = (&self.0[child], depth + 1, Destination(rest.0 << 4));
        }
        let tail = node.tail();
        if node.value != NONE && rest.cut(tail.len()) == tail {
            best = (depth + tail.len(), node.value);
        }
        (best.1 != NONE).then_some(best)
    }

    /// In order.
    pub fn entries(&self) -> impl Iterator<Item = (Destination, u32)> {
        let mut stack = vec![(Destination::ANY, 0)];
        std::iter::from_fn(move || {
            loop {
                let (start, at) = stack.pop()?;
                let (node, depth): (&Node, _) = (&self.0[at], start.len());
                let mut symbols = node.symbols;
                while let Some(symbol) = symbols.checked_ilog2() {
                    symbols ^= 1 << symbol;
                    stack.push((start.with(depth, symbol as u8), node.child(symbol as u8)?));
                }
                if node.value != NONE {
                    return Some((Destination(start.0 | node.tail().0 >> (4 * depth)), node.value));
                }
            }
        })
    }
}
