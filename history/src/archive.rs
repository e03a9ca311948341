//! A task's spans: files entries under them, indexes them, and drops the oldest.

use std::collections::BTreeSet;

use proto::history::{Extent, Journal, Page};
use proto::journal::{Entry, Mark, Slot, span_at, start_of};
use stream::{Context, Result, Table, Timestamp};

use crate::blocks::{Block, Reading};
use crate::index::Index;
use crate::retention::{REVIEW, Retention, Sieve};
use crate::tail::{BySpan, Tail};

const EXTENT: Table<Extent> = Table::new(3);

/// A commit's entries for one span skip the tail if they are this many bytes.
const WORTH_A_CHUNK: usize = 8 << 10;
/// What one commit spends on retention: bytes dropped, with a look at an empty span as `LOOK`.
const SWEEP_BYTES: u64 = 256 << 10;
const LOOK: u64 = 256;

pub struct Archive {
    /// For all tasks together.
    pub retention: Retention,
    /// This task's part of the retention.
    share: Retention,
    /// What has arrived and is not yet in a row.
    fresh: BySpan,
    pub tail: Tail,
    extent: Extent,
    stored_extent: Extent,
    index: Index,
    /// Of the messages that outlive their spans. Each review posts them anew, so these pages can go
    /// by age, and one such message holds up no page of the other index.
    survivors: Index,
}

impl Archive {
    pub fn new(retention: Retention) -> Self {
        let (fresh, tail, extent, stored_extent) = Default::default();
        let (index, survivors) = (Index::new(0), Index::new(1));
        Self { retention, share: retention, fresh, tail, extent, stored_extent, index, survivors }
    }

    pub fn open(&mut self, cx: &Context) -> Result<()> {
        self.extent = EXTENT.get(cx, &[])?.unwrap_or_default();
        self.stored_extent = self.extent;
        self.tail = Tail::load(cx)?;
        self.index.load(cx)?;
        self.survivors.load(cx)
    }

    pub fn add(&mut self, span: u64, new: Vec<u8>) {
        self.fresh.entry(span).and_modify(|run| run.extend_from_slice(&new)).or_insert(new);
    }

    /// Puts what was added where a reading finds it.
    pub fn settle(&mut self, cx: &mut Context) -> Result<()> {
        let mut scraps = Vec::new();
        for (span, entries) in std::mem::take(&mut self.fresh) {
            match entries.len() >= WORTH_A_CHUNK {
                true => self.file(span, &entries, cx)?,
                false => scraps.push(Journal { span, entries, ..Journal::default() }),
            }
        }
        self.tail.push(scraps, cx);
        Ok(())
    }

    pub fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.share.max_bytes = self.retention.max_bytes / u64::from(cx.partitions());
        self.settle(cx)?;
        if self.tail.due_at().is_some_and(|at| at <= cx.now()) {
            self.file_tail(cx)?;
        }
        self.sweep(cx)?;
        let (now, floor) = (cx.now(), start_of(self.extent.floor));
        self.index.flush(cx);
        self.index.drop_pages(cx, |page| page.latest < floor.0);
        self.survivors.flush(cx);
        self.survivors.drop_pages(cx, |page| outdated_at(page) <= now);
        if std::mem::replace(&mut self.stored_extent, self.extent) != self.extent {
            // With no span left it holds just the floor, which age alone will overtake.
            let due = (self.extent.bytes == 0).then(|| now + self.retention.max_age);
            EXTENT.put(cx, &[], &self.extent, due)?;
        }
        Ok(())
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        let outdated = self.survivors.pages().next().map(|oldest| outdated_at(&oldest.page));
        let own = [self.tail.due_at(), self.share.next_drop(&self.extent), outdated];
        own.into_iter().chain(self.indexes().map(Index::seal_at)).flatten().min()
    }

    /// They know nothing of the tail.
    pub fn indexes(&self) -> [&Index; 2] {
        [&self.index, &self.survivors]
    }

    pub fn read(&self, span: u64, cx: &Context) -> Result<Reading> {
        Ok(Block::get(span, cx)?.unwrap_or(Block::empty(span)).reading(self.tail.of(span)))
    }

    pub fn is_past_retention(&self, span: u64, now: Timestamp) -> bool {
        span < self.extent.floor || self.share.has_aged(span, now)
    }

    /// How far back history reaches at present.
    pub fn reach(&self, now: Timestamp) -> std::time::Duration {
        self.share.reach(&self.extent, now)
    }

    /// Marks messages as erased, and moves all their entries to where `remove` finds them.
    pub fn mark_erased(
        &mut self,
        span: u64,
        slots: &BTreeSet<Slot>,
        cx: &mut Context,
    ) -> Result<()> {
        if !self.tail.of(span).is_empty() {
            self.file_tail(cx)?;
        }
        let mut marks = Vec::new();
        slots.iter().for_each(|slot| slot.write(Mark::Erased, &mut marks, |_| {}));
        self.file(span, &marks, cx)
    }

    /// Removes entries from one chunk, or with `None` from those that are in none yet.
    pub fn remove(
        &mut self,
        span: u64,
        chunk: Option<usize>,
        goes: impl FnMut(&Entry) -> bool,
        cx: &mut Context,
    ) -> Result<()> {
        self.change(span, cx, |block, _, cx| block.remove(chunk, goes, cx))
    }

    fn file(&mut self, span: u64, new: &[u8], cx: &mut Context) -> Result<()> {
        self.change(span, cx, |block, index, cx| {
            block.charge(index.add(span, new));
            block.append(new, cx);
            Ok(())
        })
    }

    /// Keeps count of what a change does to the size.
    fn change(
        &mut self,
        span: u64,
        cx: &mut Context,
        change: impl FnOnce(&mut Block, &mut Index, &mut Context) -> Result<()>,
    ) -> Result<()> {
        let mut block = Block::take(span, cx)?.unwrap_or(Block::empty(span));
        let (before, extent) = (block.bytes(), &mut self.extent);
        if span < extent.floor || block.is_retired() {
            change(&mut block, &mut self.survivors, cx)?;
            block.review_by(cx.now() + REVIEW);
        } else {
            change(&mut block, &mut self.index, cx)?;
            extent.oldest = if extent.bytes == 0 { span } else { extent.oldest.min(span) };
            extent.bytes = (extent.bytes + block.bytes()).saturating_sub(before);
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
        self.keep_until_review(block, &survivors, cx);
        let left = self.extent.bytes.saturating_sub(bytes);
        self.extent = Extent { floor: span + 1, oldest: span + 1, bytes: left };
        Ok(bytes)
    }

    /// Looks again at a span that is past its time.
    pub fn review(&mut self, mut block: Block, cx: &mut Context) -> Result<()> {
        let (now, mut reading, mut runs) = (cx.now(), block.reading(&[]), Vec::new());
        while let Some(run) = reading.next_run(|_| true, cx)? {
            runs.push(run);
        }
        runs.reverse();
        let ended_after = Some(Timestamp(now.0.saturating_sub(REVIEW.as_millis() as u64)));
        let sieve = Sieve { span: block.span, ended_after, valid_after: Some(now) };
        let survivors = sieve.survivors(&runs);
        if survivors.len() < runs.iter().map(Vec::len).sum() {
            block.drain(cx)?;
            block.append(&survivors, cx);
        }
        self.keep_until_review(block, &survivors, cx);
        Ok(())
    }

    fn keep_until_review(&mut self, mut block: Block, survivors: &[u8], cx: &mut Context) {
        self.survivors.add(block.span, survivors);
        block.review_by(cx.now() + REVIEW);
        block.keep(cx);
    }
}

/// By then, each survivor in the page has been posted again or has gone.
fn outdated_at(page: &Page) -> Timestamp {
    Timestamp(page.sealed_at) + 2 * REVIEW
}
