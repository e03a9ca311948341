//! One search: follows its leads from span to span, and lists or erases what it finds there.

use std::collections::BTreeSet;

use proto::history::{Findings, Found, Search};
use proto::journal::{Entry, Mark, Slot, span_at, start_of};
use stream::{Context, Result, Timestamp};

use super::leads::{Lead, Leads};
use super::visit::{Gathering, Picking};
use super::wanted::Wanted;
use super::{ROW, SLICE};
use crate::archive::Archive;
use crate::blocks::Reading;
use crate::unmatched;

/// After this much work a search says how far it has come, for the asker to go on from there.
const MOST_WORK: usize = 512 * SLICE;
/// Messages looked at in one pass.
const MOST_PICKS: usize = 4096;
/// An answer takes no more messages beyond this size.
const ANSWER_BYTES: usize = 256 << 10;

enum Pass {
    Picking(Picking),
    Gathering(Gathering),
    /// With those that have not been seen to end.
    Erasing {
        slots: BTreeSet<Slot>,
        unended: BTreeSet<Slot>,
    },
}

struct Visit {
    span: u64,
    offsets: Vec<u16>,
    reading: Reading,
    pass: Pass,
    /// The pass has not all that the span may hold.
    has_more: bool,
}

pub struct Job {
    search: Search,
    leads: Leads,
    visit: Option<Visit>,
    /// Everything from here on has been looked at.
    before: (u64, Slot),
    /// How many messages to pick in a pass. It grows when they prove not to be wanted.
    picks: usize,
    work: usize,
    pub findings: Findings,
}

impl Job {
    pub fn start(search: Search, archive: &Archive, cx: &mut Context) -> Result<Self> {
        let before = search.before.map_or((u64::MAX, Slot::default()), |id| (id.span(), id.slot()));
        let picks = if search.erases { MOST_PICKS } else { search.limit as usize };
        let (leads, findings) = (Leads::none(), Findings::default());
        let picks = picks.clamp(1, MOST_PICKS);
        let mut job = Self { search, leads, visit: None, before, picks, work: 0, findings };
        if let Some(id) = job.search.id {
            job.findings.is_past_retention = archive.is_past_retention(id.span(), cx.now());
            job.begin(id.span(), Vec::new(), archive, cx)?;
            return Ok(job);
        }
        if job.search.erases {
            let (number, max_age) = (job.search.number.as_bytes(), archive.retention.max_age);
            if number.is_empty() {
                return Ok(job);
            }
            job.findings.erased.unmatched = unmatched::erase(number, max_age, cx)?;
        }
        let within = span_at(Timestamp(job.search.since))..=before.0;
        job.leads = Leads::new(Wanted::of(&job.search).lead(), within, archive);
        Ok(job)
    }

    /// Says whether it is done.
    pub fn run(&mut self, slice: usize, archive: &mut Archive, cx: &mut Context) -> Result<bool> {
        if let Some(visit) = &self.visit
            && visit.reading.is_outdated(cx)?
        {
            self.begin(visit.span, visit.offsets.clone(), archive, cx)?;
        }
        let until = self.work + slice;
        while self.work < until && self.findings.reached.is_none() {
            match self.visit.take() {
                Some(mut visit) => match self.read(&mut visit, archive, cx)? {
                    true => self.visit = Some(visit),
                    false => self.end_pass(visit, archive, cx)?,
                },
                None => match self.leads.next(cx)? {
                    Lead::Span(span, offsets) => self.begin(span, offsets, archive, cx)?,
                    Lead::NotYet(work) => self.work += work,
                    Lead::NoMore => return Ok(true),
                },
            }
        }
        Ok(self.findings.reached.is_some())
    }

    fn begin(
        &mut self,
        span: u64,
        offsets: Vec<u16>,
        archive: &Archive,
        cx: &Context,
    ) -> Result<()> {
        let least_offset = self.search.since.saturating_sub(start_of(span).0) as u16;
        let before = (span == self.before.0).then_some(self.before.1);
        let pass = match self.search.id {
            Some(id) => Pass::Gathering(Gathering::new([id.slot()])),
            None => Pass::Picking(Picking::new(offsets.clone(), least_offset, before, self.picks)),
        };
        let reading = archive.read(span, cx)?;
        self.visit = Some(Visit { span, offsets, reading, pass, has_more: false });
        self.work += ROW;
        Ok(())
    }

    /// Takes the pass over one more run of entries, if there is one.
    fn read(&mut self, visit: &mut Visit, archive: &mut Archive, cx: &mut Context) -> Result<bool> {
        let Visit { span, reading, pass, .. } = visit;
        let run = match pass {
            Pass::Picking(picking) => reading
                .next_run(|range| picking.wants(range), cx)?
                .inspect(|run| picking.read(run, &Wanted::of(&self.search))),
            Pass::Gathering(gathering) => reading
                .next_run(|range| gathering.wants(range), cx)?
                .inspect(|it| gathering.read(it)),
            Pass::Erasing { slots, unended } => {
                let Some(chunk) = reading.next_chunk(|range| {
                    let next = slots.range(Slot::first_at(*range.start())..).next();
                    next.is_some_and(|slot| slot.offset <= *range.end())
                }) else {
                    return Ok(false);
                };
                archive.remove(*span, Some(chunk), erasure(slots, unended), cx)?;
                self.work += 8 * ROW;
                return Ok(true);
            }
        };
        self.work += run.as_ref().map_or(0, |run| run.len() + ROW);
        Ok(run.is_some())
    }

    fn end_pass(&mut self, visit: Visit, archive: &mut Archive, cx: &mut Context) -> Result<()> {
        let Visit { span, offsets, pass, has_more, .. } = visit;
        match pass {
            Pass::Picking(picking) if picking.picks.is_empty() => {}
            Pass::Picking(picking) => {
                let (has_more, slots) = (picking.is_full(), picking.picks);
                let pass = if self.search.erases {
                    let mut unended = slots.clone();
                    archive.mark_erased(span, &slots, cx)?;
                    archive.remove(span, None, erasure(&slots, &mut unended), cx)?;
                    Pass::Erasing { slots, unended }
                } else {
                    Pass::Gathering(Gathering::new(slots))
                };
                let reading = archive.read(span, cx)?;
                self.visit = Some(Visit { span, offsets, reading, pass, has_more });
                return Ok(());
            }
            Pass::Gathering(gathering) => self.list(span, gathering),
            Pass::Erasing { slots, unended } => {
                self.findings.erased.messages += slots.len() as u64;
                self.findings.erased.in_progress += unended.len() as u64;
                self.before = (span, slots.first().copied().unwrap_or_default());
            }
        }
        if self.findings.reached.is_some() {
            return Ok(());
        }
        match has_more {
            true => {
                self.picks = MOST_PICKS.min(self.picks * 8);
                self.begin(span, offsets, archive, cx)?;
            }
            false => self.before = (span, Slot::default()),
        }
        if self.work >= MOST_WORK && self.search.id.is_none() {
            self.stop();
        }
        Ok(())
    }

    fn list(&mut self, span: u64, gathering: Gathering) {
        let wanted = Wanted::of(&self.search);
        let messages = &mut self.findings.messages;
        let mut bytes: usize = messages.iter().map(|it| it.entries.len()).sum();
        for (slot, entries) in gathering.finish() {
            self.before = (span, slot);
            self.work += 4 * entries.len();
            if self.search.id.is_some() || wanted.admits(&entries) {
                bytes += entries.len();
                messages.push(Found { span, entries });
            }
            if messages.len() >= self.search.limit as usize || bytes >= ANSWER_BYTES {
                return self.stop();
            }
        }
    }

    fn stop(&mut self) {
        self.findings.reached = Some(self.before.1.id(self.before.0, 0));
    }
}

/// Whether an entry goes.
fn erasure(slots: &BTreeSet<Slot>, unended: &mut BTreeSet<Slot>) -> impl FnMut(&Entry) -> bool {
    move |entry| {
        if entry.mark == Mark::Ended {
            unended.remove(&entry.slot);
        }
        entry.mark != Mark::Erased && slots.contains(&entry.slot)
    }
}
