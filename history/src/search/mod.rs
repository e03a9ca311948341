//! Searches that are under way. Each question takes one a slice further, so none holds the thread.

mod job;
mod leads;
mod visit;
mod wanted;

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use job::Job;
use proto::history::{Findings, Search};
use stream::{Context, Result, Timestamp};
pub use visit::look_up;

use crate::archive::Archive;

/// Work is counted in bytes of entries read. This much takes about two milliseconds.
const SLICE: usize = if cfg!(test) { 64 << 10 } else { 2 << 20 };
/// Only Kafka has several partitions. There the stage has a thread of its own, and each slice costs
/// a round trip.
const KAFKA_SLICES: usize = 16;
/// What a row costs to fetch, beside its bytes.
const ROW: usize = 16 << 10;
const MOST_JOBS: usize = 32;
const ABANDONED: Duration = Duration::from_secs(10);
/// Longer than an asker repeats its question.
const REMEMBERED: Duration = Duration::from_secs(30);

/// A search that is lost simply starts again.
#[derive(Default)]
pub struct Searches {
    /// By ticket, with the time of the last question.
    jobs: HashMap<u64, (Job, Timestamp)>,
    /// For askers that missed their answer. An erasure that started again would count nothing, and
    /// a search whose every question comes twice might never be seen to end.
    finished: VecDeque<(u64, Findings, Timestamp)>,
}

impl Searches {
    /// `None` if there are too many at present.
    pub fn advance(
        &mut self,
        search: Search,
        archive: &mut Archive,
        cx: &mut Context,
    ) -> Result<Option<Findings>> {
        let Search { ticket, erases, .. } = search;
        if let Some((_, findings, _)) = self.finished.iter().find(|(own, ..)| *own == ticket) {
            return Ok(Some(findings.clone()));
        }
        let is_worth_keeping = erases || self.jobs.contains_key(&ticket);
        let mut job = match self.jobs.remove(&ticket) {
            Some((job, _)) => job,
            None if self.jobs.len() >= MOST_JOBS => return Ok(None),
            None => Job::start(search, archive, cx)?,
        };
        let slice = if cx.partitions() > 1 { KAFKA_SLICES * SLICE } else { SLICE };
        // They share it, so that many at once hold up a commit little longer than one.
        if !job.run(slice / (self.jobs.len() + 1), archive, cx)? {
            self.jobs.insert(ticket, (job, cx.now()));
            return Ok(Some(Findings { is_unfinished: true, ..Findings::default() }));
        }
        if is_worth_keeping {
            self.finished.truncate(MOST_JOBS);
            self.finished.push_front((ticket, job.findings.clone(), cx.now()));
        }
        Ok(Some(job.findings))
    }

    pub fn forget_abandoned(&mut self, now: Timestamp) {
        self.jobs.retain(|_, (_, asked_at)| now.since(*asked_at) < ABANDONED);
        self.finished.retain(|(.., at)| now.since(*at) < REMEMBERED);
    }
}
