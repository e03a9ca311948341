//! A stage's commit loop: take what has arrived, run it through the tasks, commit, post.
//!
//! One call of `run` is a *generation*. Whenever a commit is in doubt, it ends and drops all that
//! it holds; the next one restores from what Kafka has.

mod chores;
mod moves;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Message;

use super::Shared;
use super::commit::{Commit, DeadLetter};
use super::group::Group;
use super::input::Input;
use super::patience::patience;
use super::restore::Restore;
use super::shard::Shard;
use super::transaction::Transactor;
use crate::engine::Inbox;
use crate::port::{Edge, Work};
use crate::stage::{Output, StageSpec};
use crate::store::{Checkpointer, Disk};
use crate::task::{Arrival, Fault};
use crate::topic::TaskId;
use crate::{Error, Result, Timestamp};

/// A commit takes no more input, and no more notes, once it has this much of either.
const BATCH_BYTES: usize = 1 << 20;
/// Nor more input after this long, so that a backlog does not starve the sockets that work it off.
const INPUT_TIME: Duration = Duration::from_millis(50);
/// Commits start at least this far apart, since each costs the broker much, however small.
const COMMIT_INTERVAL: Duration = Duration::from_millis(40);
/// The same after a commit that posted notes, since a socket's window waits on the next one.
const COMMIT_INTERVAL_POSTING: Duration = Duration::from_millis(10);
/// The same for a lazy stage that has nothing to post.
const COMMIT_INTERVAL_LAZY: Duration = Duration::from_secs(1);
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// How often to look again at rows that are due but held back, and at tasks that drain.
const RECHECK: Duration = Duration::from_millis(50);
/// Links send their heartbeats together. Waiting this long for the rest lets them share a commit.
const GATHER_TIME: Duration = Duration::from_millis(15);

pub(super) fn run(shared: &Arc<Shared>, spec: &StageSpec, inbox: &mut Inbox) -> Result<()> {
    let name = spec.topic.name;
    loop {
        // A per-key stage has no group to join until it has a key.
        let placed = shared.keys.get(name).map(|keys| keys.placed().map(|topics| topics.len()));
        match placed {
            Some(Some(0)) => shared.set_restored(name),
            None | Some(Some(_)) if shared.is_ready() => break,
            _ => {}
        }
        inbox.turn_away(RECHECK);
        if inbox.stopping {
            return Ok(());
        }
    }
    if !chores::await_room(shared, name, inbox)? {
        return Ok(());
    }
    let disk = Disk::open(&shared.settings.data_dir.join("kafka").join(name))?;
    let mut held = VecDeque::new();
    let transactor =
        Transactor::start(shared, name, &mut patience(shared, inbox, &mut held, false))?;
    let input = Input::open(shared, name, &inbox.sender)?;
    let group = Group::join(shared, spec.topic, &inbox.sender)?;
    let mut worker = Worker {
        shared,
        spec,
        inbox,
        held,
        restore: None,
        waiting: BTreeSet::new(),
        shards: Vec::new(),
        leaving: None,
        checkpointer: Checkpointer::new(disk),
        transactor,
        input,
        group,
        is_assigned: false,
        expects_until: None,
        output: Output::new(&shared.topology),
        dead_letters: Vec::new(),
        backlog: true,
        replayed: false,
        next_commit: Instant::now(),
        committed_at: Instant::now(),
        reported_at: Instant::now(),
        swept_at: Instant::now(),
    };
    let served = worker.serve();
    // What a lazy stage had not committed is read again, and no peer sees that.
    let is_lazy = spec.topic.lazy;
    worker.inbox.has_unrecorded &= !is_lazy;
    match served {
        Ok(()) => worker.close(),
        Err(error @ Error::Interrupted(_)) if worker.inbox.stopping && !is_lazy => {
            // If that cannot be told, it is taken to be so.
            worker.inbox.has_unrecorded |= worker.has_uncommitted().unwrap_or(true);
            Err(error)
        }
        Err(error) => Err(error),
    }
}

struct Worker<'a> {
    shared: &'a Arc<Shared>,
    spec: &'a StageSpec,
    inbox: &'a mut Inbox,
    /// Notes that arrived while a commit waited for a broker.
    held: VecDeque<Work>,
    restore: Option<Restore>,
    /// Tasks that are ours but not yet open.
    waiting: BTreeSet<TaskId>,
    /// In order of id.
    shards: Vec<Shard<'a>>,
    /// When the draining tasks go to their next owner, drained or not.
    leaving: Option<Instant>,
    checkpointer: Checkpointer,
    transactor: Transactor<'a>,
    input: Input,
    group: Group<'a>,
    /// The group has given us our first tasks, if any.
    is_assigned: bool,
    /// Until when to expect tasks, after a first assignment of none.
    expects_until: Option<Instant>,
    output: Output,
    dead_letters: Vec<DeadLetter>,
    /// The last step left work behind.
    backlog: bool,
    /// A restore has brought rows. Without a checkpoint soon, each crash would replay more.
    replayed: bool,
    next_commit: Instant,
    committed_at: Instant,
    reported_at: Instant,
    swept_at: Instant,
}

impl Worker<'_> {
    fn step(&mut self) -> Result<()> {
        let first = self.next_work(self.sleep());
        if self.spec.topic.per_key && matches!(first, Some(Work::Tell(..))) {
            self.next_commit = self.next_commit.max(Instant::now() + GATHER_TIME);
        }
        if !self.backlog {
            std::thread::sleep(self.next_commit.saturating_duration_since(Instant::now()));
        }
        let started_at = Instant::now();
        self.open_restored()?;
        let (has_notes, has_input) = (self.take_notes(first)?, self.take_input()?);
        self.backlog = has_notes || has_input;
        self.shared.set_behind(self.spec.topic, has_input);
        self.follow_group()?;
        if self.may_put_off_commit() {
            self.next_commit = started_at + COMMIT_INTERVAL;
            return Ok(());
        }
        let now = Timestamp::now();
        self.fire(now)?;
        for shard in &mut self.shards {
            shard.touched |= shard.task.next_flush() <= now;
            shard.task.flush(now, &mut self.output)?;
        }

        let drained = self.shards.iter().all(|shard| !shard.draining || shard.task.is_drained());
        let release = self.leaving.is_some_and(|deadline| drained || deadline <= started_at);
        if release {
            // librdkafka does not tell a member that it was put out while it drained.
            self.shards.iter_mut().for_each(|shard| shard.owes_commit = true);
        }
        self.commit(started_at)?;
        if release {
            self.release()?;
        }
        self.tend()
    }

    fn may_put_off_commit(&self) -> bool {
        let is_settled = self.leaving.is_none() && self.waiting.is_empty() && !self.inbox.stopping;
        // A task that has just opened must learn whether it is ours, and say that it is restored.
        let has_opened = self.shards.iter().any(|shard| shard.opened_at > self.committed_at);
        self.spec.topic.lazy
            && is_settled
            && !has_opened
            && !self.backlog
            && self.output.posts.is_empty()
            && self.committed_at.elapsed() < COMMIT_INTERVAL_LAZY
    }

    fn sleep(&self) -> Duration {
        let now = Timestamp::now();
        let sleeps = self.shards.iter().map(|Shard { task, lagging, .. }| {
            let due =
                task.next_due().since(now).max(if *lagging { RECHECK } else { Duration::ZERO });
            due.min(task.next_flush().since(now))
        });
        let settled = self.leaving.is_none() && self.waiting.is_empty() && !self.inbox.stopping;
        match self.backlog {
            true => Duration::ZERO,
            false => sleeps.fold(if settled { LONGEST_SLEEP } else { RECHECK }, Duration::min),
        }
    }

    fn next_work(&mut self, wait: Duration) -> Option<Work> {
        self.held.pop_front().or_else(|| self.inbox.next(wait))
    }

    fn find(&self, id: &TaskId) -> Result<usize, usize> {
        self.shards.binary_search_by(|shard| shard.id.cmp(id))
    }

    /// Returns whether more may be waiting.
    fn take_notes(&mut self, mut first: Option<Work>) -> Result<bool> {
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let (index, note) = match first.take().or_else(|| self.next_work(Duration::ZERO)) {
                Some(Work::Tell(id, note)) => (self.find(&id).ok(), note),
                Some(Work::Post(to, note)) => {
                    (self.shards.iter().position(|shard| shard.task.address == to), note)
                }
                Some(Work::Store(..) | Work::Wake | Work::Stop) => continue,
                None => return Ok(false),
            };
            bytes += note.len() + 1;
            let Some(shard) = index.map(|index| &mut self.shards[index]) else { continue };
            match shard.task.receive(Arrival::Note(note), Timestamp::now(), &mut self.output) {
                Ok(()) => {}
                Err(Fault::Failed(error)) => return Err(error),
                Err(Fault::Unreadable(error)) => {
                    self.shared
                        .log
                        .complain(format_args!("dropped a note for {}: {error}", shard.id));
                }
            }
        }
        Ok(true)
    }

    /// Returns whether more may be waiting.
    fn take_input(&mut self) -> Result<bool> {
        let (started_at, mut bytes) = (Instant::now(), 0);
        while bytes < BATCH_BYTES && started_at.elapsed() < INPUT_TIME {
            let Some(record) = self.input.poll()? else { return Ok(false) };
            bytes += record.payload_len() + 1;
            let id =
                self.shared.cluster().task(self.spec.topic, record.topic(), record.partition());
            if let Some(index) = id.and_then(|id| self.find(&id).ok()) {
                self.shards[index].read(&record, &mut self.output, &mut self.dead_letters)?;
            }
        }
        Ok(true)
    }

    fn fire(&mut self, now: Timestamp) -> Result<()> {
        if self.shards.iter().all(|shard| shard.task.next_due() > now) {
            return Ok(());
        }
        let passed = self.input.passed()?;
        for shard in self.shards.iter_mut().filter(|shard| shard.task.next_due() <= now) {
            shard.lagging = self.input.lag(shard, &passed) > 0;
            let until = if shard.lagging { shard.input_time } else { now };
            shard.task.fire(until, now, &mut self.output)?;
        }
        Ok(())
    }

    fn commit(&mut self, started_at: Instant) -> Result<()> {
        let (mut commit, as_of) = (Commit::default(), Timestamp::now());
        for (index, shard) in self.shards.iter_mut().enumerate() {
            shard.add_to(&mut commit, index)?;
        }
        commit.add_output(self.shared, &mut self.output, std::mem::take(&mut self.dead_letters))?;
        // Posts need a commit even if nothing changed: they tell a socket that we own its task.
        let posting = !self.output.posts.is_empty();
        if commit.is_empty() && !posting {
            return Ok(());
        }

        self.inbox.has_unrecorded |= commit.has_records();
        let sent_at = Instant::now();
        let ends = {
            let mut patience =
                patience(self.shared, self.inbox, &mut self.held, commit.has_records());
            let patience = &mut || self.group.check().and_then(|()| patience());
            self.transactor.commit(&commit, &self.group, patience)?
        };
        self.shared.switchboard.note_commit(self.spec.topic.name, sent_at.elapsed());
        (self.inbox.has_unrecorded, self.committed_at) = (false, Instant::now());
        for (to, note) in self.output.posts.drain(..) {
            self.shared.post(to, note);
        }
        for (index, shard) in self.shards.iter_mut().enumerate() {
            shard.commit_done(ends.get(index).copied().flatten(), as_of);
        }
        self.next_commit =
            started_at + if posting { COMMIT_INTERVAL_POSTING } else { COMMIT_INTERVAL };
        Ok(())
    }
}
