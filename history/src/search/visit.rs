//! The passes that a search makes over one span, a run of entries at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use foldhash::HashSet;
use proto::journal::{Entry, Mark, Slot, entries};
use proto::records::Id;
use stream::{Context, Result};

use super::wanted::Wanted;
use crate::archive::Archive;
use crate::terms::has_any;

/// An answer leaves out the middle of a longer timeline, which is all retries.
const MOST_EVENTS: usize = 256;
/// Two for each part of the longest message.
const MOST_RECEIPTS: usize = 512;

/// Finds the newest messages that have the search's lead.
pub struct Picking {
    /// In order. None means all.
    offsets: Vec<u16>,
    least_offset: u16,
    before: Option<Slot>,
    most: usize,
    pub picks: BTreeSet<Slot>,
    ruled_out: HashSet<Slot>,
}

impl Picking {
    pub fn new(offsets: Vec<u16>, least_offset: u16, before: Option<Slot>, most: usize) -> Self {
        let (picks, ruled_out) = Default::default();
        Self { offsets, least_offset, before, most, picks, ruled_out }
    }

    /// If so, there may be more before the oldest pick.
    pub fn is_full(&self) -> bool {
        self.picks.len() >= self.most
    }

    /// Whether entries with such offsets could change the picks.
    pub fn wants(&self, range: RangeInclusive<u16>) -> bool {
        let oldest = self.picks.first().filter(|_| self.is_full()).map_or(0, |it| it.offset);
        let least = oldest.max(self.least_offset).max(*range.start());
        let greatest = self.before.map_or(u16::MAX, |it| it.offset).min(*range.end());
        let next = self.offsets.get(self.offsets.partition_point(|it| *it < least));
        least <= greatest && (self.offsets.is_empty() || next.is_some_and(|it| *it <= greatest))
    }

    /// Runs come newest first, so a message's end tends to be known before its start is met.
    pub fn read(&mut self, run: &[u8], wanted: &Wanted) {
        let mut fitting = Vec::new();
        for entry in entries(run) {
            let (slot, offset) = (entry.slot, entry.slot.offset);
            if self.wants(offset..=offset) && self.before.is_none_or(|before| slot < before) {
                if wanted.rules_out(entry) {
                    self.ruled_out.insert(slot);
                } else if has_any(entry, wanted.lead()) {
                    fitting.push(slot);
                }
            }
        }
        for slot in fitting.into_iter().filter(|slot| !self.ruled_out.remove(slot)) {
            if self.picks.insert(slot) && self.picks.len() > self.most {
                self.picks.pop_first();
            }
        }
    }
}

/// Collects all the entries of some ids.
pub struct Gathering(BTreeMap<Slot, Vec<u8>>);

impl Gathering {
    pub fn new(slots: impl IntoIterator<Item = Slot>) -> Self {
        Self(slots.into_iter().map(|slot| (slot, Vec::new())).collect())
    }

    pub fn wants(&self, range: RangeInclusive<u16>) -> bool {
        let next = self.0.range(Slot::first_at(*range.start())..).next();
        next.is_some_and(|(slot, _)| slot.offset <= *range.end())
    }

    pub fn read(&mut self, run: &[u8]) {
        for entry in entries(run) {
            if let Some(own) = self.0.get_mut(&entry.slot) {
                own.extend_from_slice(entry.bytes);
            }
        }
    }

    /// Newest first.
    pub fn finish(self) -> impl Iterator<Item = (Slot, Vec<u8>)> {
        self.0.into_iter().rev().map(|(slot, all)| (slot, abridged(all)))
    }
}

/// The entries of one id, at one go.
pub fn look_up(id: Id, archive: &Archive, cx: &Context) -> Result<Vec<u8>> {
    let (mut reading, mut gathering) = (archive.read(id.span(), cx)?, Gathering::new([id.slot()]));
    while let Some(run) = reading.next_run(|range| gathering.wants(range), cx)? {
        gathering.read(&run);
    }
    Ok(gathering.finish().next().map(|(_, all)| all).unwrap_or_default())
}

fn abridged(all: Vec<u8>) -> Vec<u8> {
    if entries(&all).count() <= MOST_EVENTS {
        return all;
    }
    let (mut events, mut rest): (Vec<_>, Vec<_>) = entries(&all).partition(|it| it.mark.is_event());
    // Events outside the count have the sequence 0, and go last.
    let order = |it: &Entry| it.event(0).map(|it| (it.sequence.wrapping_sub(1), it.time));
    events.sort_by_cached_key(order);
    if events.len() > MOST_EVENTS {
        events.drain(MOST_EVENTS / 2..events.len() - MOST_EVENTS / 2);
    }
    let may_go = |it: &Entry| matches!(it.mark, Mark::Receipt | Mark::Taken | Mark::Alias);
    rest.sort_by_cached_key(|it| (may_go(it), std::cmp::Reverse(order(it))));
    rest.truncate(MOST_RECEIPTS);
    events.iter().chain(&rest).flat_map(|entry| entry.bytes).copied().collect()
}
