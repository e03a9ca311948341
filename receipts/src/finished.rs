//! The ids of parts that lately stopped waiting, to tell a repeated receipt from a stray one.
//!
//! A row for each would cost every message a write. This is a fixed table of hashes in memory,
//! where a new id overwrites an old one, so it only ever chooses the kind of an event.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

const SLOTS: usize = 1 << 16;

pub struct Finished(Vec<u32>);

impl Default for Finished {
    fn default() -> Self {
        Self(vec![0; SLOTS])
    }
}

impl Finished {
    pub fn add(&mut self, key: &[u8]) {
        let (slot, mark) = place(key);
        self.0[slot] = mark;
    }

    pub fn has(&self, key: &[u8]) -> bool {
        let (slot, mark) = place(key);
        self.0[slot] == mark
    }
}

fn place(key: &[u8]) -> (usize, u32) {
    let hash = FixedState::default().hash_one(key);
    (hash as usize % SLOTS, (hash >> 32) as u32 | 1)
}
