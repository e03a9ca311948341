//! The rules for all that arrives under one reference: which group a part joins, and when a group
//! leaves.

use proto::records::Part;
use proto::state::{self, Finished, Group, HeldPart, Original, Suspicion};
use stream::{Context, Result, Timestamp};

use crate::group::{GroupExt, same_alphabet};
use crate::held;
use crate::timers::{Grace, MEMORY, MIXED_HOLD, SUSPECT_WAIT};

/// With the next, this keeps a row under 512 KB.
const MOST_GROUPS: usize = 8;
/// In one group, aliases included.
const MOST_IDS: usize = 1024;

pub struct Reference {
    /// Oldest first. A complete one is mixed, and is being held.
    groups: Vec<Group>,
    finished: Option<Finished>,
}

/// What has been taken out of the row.
#[derive(Default)]
pub struct Leaving {
    /// A message, whole or not, unless there are none.
    pub parts: Vec<HeldPart>,
    /// Suspects that were repeats after all.
    pub repeats: Vec<HeldPart>,
}

#[derive(Clone, Copy)]
pub enum Timer {
    Group(usize),
    Forget,
}

impl Reference {
    /// `deadline` is for the group that the part may have to open. A repeat is handed back.
    pub fn add(
        &mut self,
        part: Part,
        deadline: Timestamp,
        cx: &mut Context,
    ) -> Result<Option<Part>> {
        let (index, digest, now) = (part.content.index, held::digest(&part), cx.now().0);
        if self.groups.iter().any(|group| group.part(index).is_some_and(|p| p.id == part.handle.id))
        {
            // One record that was stored twice: its id must not end twice.
            return Ok(Some(part));
        }
        if let Some(twin) = self.open_twin(index, digest) {
            twin.aliases.push(part.handle);
            return Ok(Some(part));
        }

        let suspicion = self.suspicion(index, digest);
        let at = self.best_group(&part, digest, suspicion.is_some()).unwrap_or_else(|| {
            self.groups.push(Group {
                total: part.total,
                data_coding: part.header.data_coding,
                opened_at: now,
                deadline: deadline.0,
                ..Group::default()
            });
            self.groups.len() - 1
        });
        let group = &mut self.groups[at];
        (group.bind, group.grown_at) = (part.bind, now);
        let (Ok(gap) | Err(gap)) = group.position(index);
        group.parts.insert(gap, held::hold(part, digest, suspicion, cx)?);
        Ok(None)
    }

    /// A complete group that there is no reason to hold.
    pub fn take_ready(&mut self) -> Option<Leaving> {
        let at = self.groups.iter().position(|group| group.is_complete() && !group.is_mixed())?;
        Some(Leaving { parts: self.groups.remove(at).parts, repeats: Vec::new() })
    }

    /// A group that must end early to keep the row small.
    pub fn take_excess(&mut self) -> Option<Leaving> {
        let oldest = (self.groups.len() > MOST_GROUPS).then_some(0);
        let at = oldest.or_else(|| self.groups.iter().position(|group| group.ids() >= MOST_IDS))?;
        Some(self.end(at))
    }

    /// Ends the group that was opened last.
    pub fn take_newest(&mut self) -> Leaving {
        self.end(self.groups.len() - 1)
    }

    pub fn open_groups(&self) -> usize {
        self.groups.len()
    }

    /// Remembers a whole message that has just left.
    pub fn finish(&mut self, original: Original, digests: Vec<u32>, now: Timestamp) {
        let finished = Finished { original, digests, at: now.0 };
        for part in self.groups.iter_mut().flat_map(|group| &mut group.parts) {
            if let Some(suspicion) = &mut part.suspicion
                && had(&finished, part.index, part.digest)
            {
                suspicion.original = Some(finished.original.clone());
            }
        }
        self.finished = Some(finished);
    }

    /// `None` if the row is empty.
    pub fn next_timer(&self, grace: &Grace) -> Option<(Timestamp, Timer)> {
        // A held group leaves before the groups that may be repeating it.
        let any_held = self.held_groups().next().is_some();
        let groups = self.groups.iter().enumerate().filter_map(|(at, group)| {
            let awaits = any_held && group.parts.iter().any(awaits_original);
            let due = grace.extend(Timestamp(group.opened_at), self.due(at));
            (!awaits || group.is_complete()).then_some((due, awaits, Timer::Group(at)))
        });
        let forget = self.finished.iter().map(|finished| {
            let at = Timestamp(finished.at);
            (grace.extend(at, at + MEMORY), true, Timer::Forget)
        });
        let first = groups.chain(forget).min_by_key(|&(due, goes_last, _)| (due, goes_last));
        first.map(|(due, _, timer)| (due, timer))
    }

    pub fn fire(&mut self, timer: Timer) -> Leaving {
        match timer {
            Timer::Group(at) => self.end(at),
            Timer::Forget => {
                self.finished = None;
                Leaving::default()
            }
        }
    }

    /// The equal part of a group that is still open.
    fn open_twin(&mut self, index: u32, digest: u32) -> Option<&mut HeldPart> {
        self.groups.iter_mut().rev().filter(|group| !group.is_complete()).find_map(|group| {
            let at = group.position(index).ok()?;
            Some(&mut group.parts[at]).filter(|part| part.digest == digest)
        })
    }

    fn held_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().rev().filter(|group| group.is_complete())
    }

    fn suspicion(&self, index: u32, digest: u32) -> Option<Suspicion> {
        if let Some(twin) = self.held_groups().find_map(|group| group.equal_part(index, digest)) {
            return Some(twin.suspicion.clone().unwrap_or_default());
        }
        let finished = self.finished.as_ref().filter(|finished| had(finished, index, digest))?;
        Some(Suspicion { original: Some(finished.original.clone()) })
    }

    fn best_group(&self, part: &Part, digest: u32, is_suspect: bool) -> Option<usize> {
        let index = part.content.index;
        let fitting = self.groups.iter().enumerate().filter(|(_, group)| {
            group.part(index).is_none()
                && same_alphabet(group.data_coding, part.header.data_coding)
                && (!is_suspect || group.has_fresh() || self.repeat_together(group, index, digest))
        });
        let best =
            fitting.max_by_key(|&(at, group)| (group.has_fresh(), group.bind == part.bind, at));
        best.map(|(at, _)| at)
    }

    /// Whether a group of suspects and one more all come from one message. Repeats of two
    /// messages must not add up to a third.
    fn repeat_together(&self, group: &Group, index: u32, digest: u32) -> bool {
        let all = || group.parts.iter().map(|p| (p.index, p.digest)).chain([(index, digest)]);
        self.finished.iter().any(|finished| all().all(|(i, digest)| had(finished, i, digest)))
            || self.held_groups().any(|held| all().all(|(i, d)| held.equal_part(i, d).is_some()))
    }

    /// The later group that has the real parts for a mixed one.
    fn mender(&self, at: usize) -> Option<usize> {
        let group = Some(&self.groups[at]).filter(|group| group.is_mixed())?;
        (at + 1..self.groups.len()).find(|&later| group.is_mended_by(&self.groups[later]))
    }

    fn due(&self, at: usize) -> Timestamp {
        let group = &self.groups[at];
        let (grown_at, deadline) = (Timestamp(group.grown_at), Timestamp(group.deadline));
        if group.is_complete() {
            grown_at + MIXED_HOLD
        } else if !group.has_fresh() {
            deadline.min(grown_at + SUSPECT_WAIT)
        } else if let Some(later) = self.mender(at) {
            // The later group gets the same time to show that it is a message of its own.
            deadline.min(grown_at.max(Timestamp(self.groups[later].grown_at)) + MIXED_HOLD)
        } else {
            deadline
        }
    }

    /// Makes the best of a group that waits no longer.
    fn end(&mut self, at: usize) -> Leaving {
        let mender = self.mender(at);
        let mut group = self.groups.remove(at);
        let suspects = match mender {
            Some(later) => group.mend(&mut self.groups[later - 1]),
            None if group.has_fresh() => Vec::new(),
            None => std::mem::take(&mut group.parts),
        };
        self.groups.retain(|group| !group.parts.is_empty());
        Leaving { parts: group.parts, repeats: suspects }
    }
}

fn had(finished: &Finished, index: u32, digest: u32) -> bool {
    finished.digests.get((index as usize).wrapping_sub(1)) == Some(&digest)
}

fn awaits_original(part: &HeldPart) -> bool {
    part.suspicion.as_ref().is_some_and(|suspicion| suspicion.original.is_none())
}

impl From<state::Reference> for Reference {
    fn from(row: state::Reference) -> Self {
        Self { groups: row.groups, finished: row.finished }
    }
}

impl From<Reference> for state::Reference {
    fn from(reference: Reference) -> Self {
        Self { groups: reference.groups, finished: reference.finished }
    }
}
