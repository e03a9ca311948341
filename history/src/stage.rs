//! The stage: files entries by span, answers questions, and drops the oldest spans.

use proto::history::{Extent, Journal, Question, Shortening, Timeline, question};
use proto::journal::{entries, span_at};
use proto::records::Id;
use stream::{Address, Context, DueRow, Result, Stage, Table, Timestamp};

use crate::blocks::Block;
use crate::retention::{REVIEW, Retention, Sieve};
use crate::tail::{BySpan, Tail};

const EXTENT: Table<Extent> = Table::new(3);
/// By customer and digits. Of two ids that end alike, the newer stands.
const SHORT_IDS: Table<Id> = Table::new(4);

/// A commit's entries for one span skip the tail if they are this many bytes.
const WORTH_A_CHUNK: usize = 8 << 10;
/// What one commit spends on retention: bytes dropped, with a look at an empty span as `LOOK`.
const SWEEP_BYTES: u64 = 256 << 10;
const LOOK: u64 = 256;
/// An answer leaves out the middle of a longer timeline, which is all retries.
const MOST_EVENTS: usize = 256;

pub struct History {
    /// For all tasks together.
    retention: Retention,
    /// What has arrived since the last flush.
    fresh: BySpan,
    tail: Tail,
    extent: Extent,
    stored_extent: Extent,
    /// This task's part of the retention.
    share: Retention,
}

impl History {
    pub fn new(retention: Retention) -> Self {
        let (fresh, tail, extent, stored_extent) = Default::default();
        Self { retention, fresh, tail, extent, stored_extent, share: retention }
    }

    fn file(&mut self, span: u64, new: &[u8], cx: &mut Context) -> Result<()> {
        let mut block = Block::take(span, cx)?.unwrap_or(Block::empty(span));
        let before = block.bytes();
        block.append(new, cx);
        let extent = &mut self.extent;
        if span < extent.floor || block.is_retired() {
            block.review_by(cx.now() + REVIEW);
        } else {
            extent.oldest = if extent.bytes == 0 { span } else { extent.oldest.min(span) };
            extent.bytes = extent.bytes + block.bytes() - before;
        }
        block.keep(cx);
        Ok(())
    }

    fn file_tail(&mut self, cx: &mut Context) -> Result<()> {
        self.tail.drain(cx)?.into_iter().try_for_each(|(span, new)| self.file(span, &new, cx))
    }

    fn sweep(&mut self, cx: &mut Context) -> Result<()> {
        let (now, mut spent) = (cx.now(), 0);
        let is_due = |it: &Self| it.share.next_drop(&it.extent).is_some_and(|at| at <= now);
        if !is_due(self) {
            return Ok(());
        }
        while spent < SWEEP_BYTES && self.extent.bytes > 0 && self.extent.oldest < span_at(now) {
            let span = self.extent.oldest;
            spent += LOOK;
            // Passing empty spans ahead of their time lets an idle task sleep.
            if Block::get(span, cx)?.is_none_or(|block| block.is_retired()) {
                self.extent.oldest += 1;
            } else if !is_due(self) {
                break;
            } else if !self.tail.of(span).is_empty() {
                self.file_tail(cx)?;
            } else {
                spent += self.retire(span, cx)?;
            }
        }
        Ok(())
    }

    /// Drops a span but for its messages in progress, and returns the size that it had.
    fn retire(&mut self, span: u64, cx: &mut Context) -> Result<u64> {
        let mut block = Block::take(span, cx)?.unwrap_or(Block::empty(span));
        let (bytes, now) = (block.bytes(), cx.now());
        // Most pointers are valid for days, so keeping them would defeat the limit on size.
        let valid_after = self.share.has_aged(span, now).then_some(now);
        let survivors = Sieve { span, ended_after: None, valid_after }.survivors(&block.drain(cx)?);
        block.append(&survivors, cx);
        block.review_by(now + REVIEW);
        block.keep(cx);
        let left = self.extent.bytes.saturating_sub(bytes);
        self.extent = Extent { floor: span + 1, oldest: span + 1, bytes: left };
        Ok(bytes)
    }

    fn timeline(&self, id: Id, cx: &Context) -> Result<Timeline> {
        let (span, slot) = (id.span(), id.slot());
        let is_past_retention = span < self.extent.floor || self.share.has_aged(span, cx.now());
        let mut timeline = Timeline { is_past_retention, ..Timeline::default() };
        let mut search = |run: &[u8]| {
            for entry in entries(run).filter(|entry| entry.slot == slot) {
                timeline.events.extend(entry.event(span));
                timeline.see = timeline.see.or(entry.target().map(|(message, _)| message));
            }
        };
        if let Some(block) = Block::get(span, cx)? {
            block.read(Some(slot.offset), cx, &mut search)?;
        }
        search(self.tail.of(span));
        search(self.fresh.get(&span).map_or(&[], Vec::as_slice));

        let events = &mut timeline.events;
        // Events outside the count have the sequence 0, and go last.
        events.sort_by_key(|event| (event.sequence.wrapping_sub(1), event.time));
        if events.len() > MOST_EVENTS {
            events.drain(MOST_EVENTS / 2..events.len() - MOST_EVENTS / 2);
        }
        Ok(timeline)
    }

    fn add_short_id(&self, shortening: &Shortening, cx: &mut Context) -> Result<()> {
        let from = cx.now().max(Timestamp(shortening.due_at));
        let until = from + self.share.reach(&self.extent, cx.now());
        SHORT_IDS.put(cx, &shortening.key(), &shortening.id, Some(until))
    }
}

impl Stage for History {
    type Input = Journal;
    type Note = Question;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.extent = EXTENT.get(cx, &[])?.unwrap_or_default();
        self.stored_extent = self.extent;
        self.tail = Tail::load(cx)?;
        Ok(())
    }

    fn process(&mut self, record: Journal, cx: &mut Context) -> Result<()> {
        let Journal { span, entries: new, shortening } = record;
        if let Some(shortening) = shortening {
            return self.add_short_id(&shortening, cx);
        }
        // A damaged entry would hide all that are filed behind it.
        let whole: usize = entries(&new).map(|entry| entry.bytes.len()).sum();
        if whole < new.len() || span > span_at(Timestamp(u64::MAX)) {
            tracing::warn!("history leaves out a damaged record of the journal");
        } else if whole > 0 {
            self.fresh.entry(span).and_modify(|run| run.extend_from_slice(&new)).or_insert(new);
        }
        Ok(())
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        let Some(mut block) = Block::claim(&row)? else { return Ok(()) };
        let (now, mut runs) = (cx.now(), Vec::new());
        block.read(None, cx, |run| runs.push(run.to_vec()))?;
        let ended_after = Some(Timestamp(now.0.saturating_sub(REVIEW.as_millis() as u64)));
        let sieve = Sieve { span: block.span, ended_after, valid_after: Some(now) };
        let survivors = sieve.survivors(&runs);
        if survivors.len() < runs.iter().map(Vec::len).sum() {
            block.drain(cx)?;
            block.append(&survivors, cx);
        }
        block.review_by(now + REVIEW);
        block.keep(cx);
        Ok(())
    }

    fn on_note(
        &mut self,
        Question { node, port, about }: Question,
        cx: &mut Context,
    ) -> Result<()> {
        let timeline = match about {
            Some(question::About::Id(id)) => self.timeline(id, cx)?,
            Some(question::About::Short(short)) => {
                Timeline { see: SHORT_IDS.get(cx, &short.key())?, ..Timeline::default() }
            }
            None => Timeline::default(),
        };
        cx.post(Address { node, port }, &timeline);
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.share.max_bytes = self.retention.max_bytes / u64::from(cx.partitions());
        let mut scraps = Vec::new();
        for (span, entries) in std::mem::take(&mut self.fresh) {
            match entries.len() >= WORTH_A_CHUNK {
                true => self.file(span, &entries, cx)?,
                false => scraps.push(Journal { span, entries, shortening: None }),
            }
        }
        self.tail.push(scraps, cx);
        if self.tail.due_at().is_some_and(|at| at <= cx.now()) {
            self.file_tail(cx)?;
        }
        self.sweep(cx)?;
        if std::mem::replace(&mut self.stored_extent, self.extent) != self.extent {
            // With no span left it holds just the floor, which age alone will overtake.
            let due = (self.extent.bytes == 0).then(|| cx.now() + self.retention.max_age);
            EXTENT.put(cx, &[], &self.extent, due)?;
        }
        Ok(())
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.tail.due_at().into_iter().chain(self.share.next_drop(&self.extent)).min()
    }
}
