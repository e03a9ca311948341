//! The stage: hands the journal to the archive, and answers questions.

use proto::history::question::About;
use proto::history::{AnyShortId, Findings, Journal, Question, ShortId, Shortening, Timeline};
use proto::journal::{Mark, entries, span_at};
use proto::records::Id;
use stream::{Address, Context, DueRow, Result, Stage, Table, Timestamp};

use crate::archive::Archive;
use crate::blocks::Block;
use crate::retention::Retention;
use crate::search::{Searches, look_up};
use crate::unmatched;

/// By customer and digits. Of two ids that end alike, the newer stands.
const SHORT_IDS: Table<Id> = Table::new(4);

/// Id times have 48 bits.
const LAST_ID_TIME: Timestamp = Timestamp((1 << 48) - 1);

pub struct History {
    archive: Archive,
    searches: Searches,
}

impl History {
    pub fn new(retention: Retention) -> Self {
        Self { archive: Archive::new(retention), searches: Searches::default() }
    }

    fn timeline(&self, id: Id, cx: &Context) -> Result<Timeline> {
        let is_past_retention = self.archive.is_past_retention(id.span(), cx.now());
        let mut timeline = Timeline { is_past_retention, ..Timeline::default() };
        for entry in entries(&look_up(id, &self.archive, cx)?) {
            timeline.events.extend(entry.mark.is_event().then(|| entry.event(id.span())).flatten());
            timeline.see = timeline.see.or(entry.target().map(|(message, _)| message));
            timeline.is_past_retention |= entry.mark == Mark::Erased;
        }
        // Events outside the count have the sequence 0, and go last.
        timeline.events.sort_by_key(|event| (event.sequence.wrapping_sub(1), event.time));
        Ok(timeline)
    }

    fn add_short_id(&self, shortening: &Shortening, cx: &mut Context) -> Result<()> {
        let from = cx.now().max(Timestamp(shortening.due_at));
        let until = from + self.archive.reach(cx.now());
        SHORT_IDS.put(cx, &shortening.key(), &shortening.id, Some(until))
    }
}

impl Stage for History {
    type Input = Journal;
    type Note = Question;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        self.archive.open(cx)
    }

    fn process(&mut self, record: Journal, cx: &mut Context) -> Result<()> {
        let Journal { span, entries: new, shortening, unmatched } = record;
        if let Some(shortening) = shortening {
            return self.add_short_id(&shortening, cx);
        }
        if !unmatched.is_empty() {
            return unmatched::apply(unmatched, self.archive.retention.max_age, cx);
        }
        // A damaged entry would hide all that are filed behind it.
        let whole: usize = entries(&new).map(|entry| entry.bytes.len()).sum();
        if whole < new.len() || span > span_at(LAST_ID_TIME) {
            tracing::warn!("history leaves out a damaged record of the journal");
        } else if whole > 0 {
            self.archive.add(span, new);
        }
        Ok(())
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        match Block::claim(&row)? {
            Some(block) => self.archive.review(block, cx),
            None => unmatched::on_due(&row, self.archive.retention.max_age, cx),
        }
    }

    fn on_note(
        &mut self,
        Question { node, port, about }: Question,
        cx: &mut Context,
    ) -> Result<()> {
        self.archive.settle(cx)?;
        let (asker, mut findings) = (Address { node, port }, Findings::default());
        match about {
            Some(About::Id(id)) => {
                let timeline = self.timeline(id, cx)?;
                cx.post(asker, &timeline);
                return Ok(());
            }
            Some(About::Short(short)) => {
                let see = SHORT_IDS.get(cx, &short.key())?;
                cx.post(asker, &Timeline { see, ..Timeline::default() });
                return Ok(());
            }
            Some(About::Search(search)) => {
                match self.searches.advance(search, &mut self.archive, cx)? {
                    Some(progress) => findings = progress,
                    // The asker repeats its question.
                    None => return Ok(()),
                }
            }
            Some(About::AnyShort(AnyShortId { digits, customers })) => {
                for customer in customers {
                    findings.see.extend(SHORT_IDS.get(cx, &ShortId { customer, digits }.key())?);
                }
            }
            Some(About::Unmatched(newest)) => findings.unmatched = unmatched::newest(&newest, cx)?,
            None => {}
        }
        findings.partitions = cx.partitions();
        cx.post(asker, &findings);
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.searches.forget_abandoned(cx.now());
        self.archive.flush(cx)
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.archive.wake_at()
    }
}
