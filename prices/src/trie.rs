//! A map from destinations to small numbers, in one array, with a step for each digit.

use std::collections::VecDeque;

use crate::Destination;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
struct Node {
    /// A bit for each symbol that leads on. Those nodes lie side by side from `first`.
    symbols: u16,
    first: u32,
    value: u32,
}

impl Node {
    fn value(&self) -> Option<u32> {
        (self.value != NONE).then_some(self.value)
    }

    fn child(&self, symbol: u8) -> Option<usize> {
        let bit = 1 << symbol;
        let before = (self.symbols & (bit - 1)).count_ones();
        (self.symbols & bit != 0).then_some((self.first + before) as usize)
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
            let (value, below) = match below {
                [(here, value), rest @ ..] if here.len() == depth => (*value, rest),
                _ => (NONE, below),
            };
            let (first, mut symbols) = ((nodes.len() + 1 + waiting.len()) as u32, 0);
            for branch in below.chunk_by(|a, b| a.0.symbol(depth) == b.0.symbol(depth)) {
                symbols |= 1 << branch[0].0.symbol(depth);
                waiting.push_back((depth + 1, branch));
            }
            nodes.push(Node { symbols, first, value });
        }
        Self(nodes.into())
    }

    /// The longest start of `destination` whose value `pick` accepts, by its length.
    pub fn closest<T>(
        &self,
        destination: Destination,
        pick: impl Fn(u32) -> Option<T>,
    ) -> Option<(usize, T)> {
        let (mut path, mut depth, mut node) = ([NONE; 17], 0, &self.0[0]);
        path[0] = node.value;
        for symbol in destination.symbols() {
            let Some(child) = node.child(symbol) else { break };
            (depth, node) = (depth + 1, &self.0[child]);
            path[depth] = node.value;
        }
        let mut values = path[..=depth].iter().enumerate().rev().filter(|(_, it)| **it != NONE);
        values.find_map(|(length, value)| Some((length, pick(*value)?)))
    }

    pub fn get(&self, destination: Destination) -> Option<u32> {
        let (length, value) = self.closest(destination, Some)?;
        (length == destination.len()).then_some(value)
    }

    /// In order.
    pub fn entries(&self) -> impl Iterator<Item = (Destination, u32)> {
        let mut stack = vec![(Destination::ANY, 0)];
        std::iter::from_fn(move || {
            loop {
                let (destination, at) = stack.pop()?;
                let node = &self.0[at];
                let mut symbols = node.symbols;
                while let Some(symbol) = symbols.checked_ilog2() {
                    symbols ^= 1 << symbol;
                    let child = destination.with(destination.len(), symbol as u8);
                    stack.push((child, (node.first + symbols.count_ones()) as usize));
                }
                if let Some(value) = node.value() {
                    return Some((destination, value));
                }
            }
        })
    }
}
