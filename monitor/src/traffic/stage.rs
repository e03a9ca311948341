//! The stage that keeps the counts.
//!
//! Rewriting the ledger's rows in every commit would cost too much. So a tally is stored as it
//! came, and is added up in memory; now and then the ledger is saved, and those tallies go.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proto::tally::Tally;
use stream::{Context, DueRow, Result, Stage, Table, Timestamp};

use super::ledger::{Ledger, add_to};
use super::sheet::Sheet;
use super::{Counts, Dimension, Question};

/// Numbered from 0.
const UNSAVED: Table<Tally> = Table::new(1);

/// The ledger is saved once any of these is reached.
const SAVE_AFTER: Duration = Duration::from_secs(60);
const MOST_UNSAVED: u32 = 4096;
const MOST_UNSAVED_BYTES: usize = 4 << 20;

/// What this node's tasks have counted since it started, by dimension and name. `None` if it has
/// had no task.
pub(crate) type Totals = Arc<Mutex<Option<[BTreeMap<String, Counts>; 4]>>>;

pub struct Traffic {
    /// The tallies of one second, which have yet to be added to the ledger.
    sheet: Sheet,
    second: u64,
    ledger: Ledger,
    unsaved: u32,
    unsaved_bytes: usize,
    save_at: Option<Timestamp>,
    totals: Totals,
}

impl Traffic {
    pub(crate) fn new(totals: Totals) -> Self {
        let (sheet, second, ledger, unsaved, unsaved_bytes, save_at) = Default::default();
        Self { sheet, second, ledger, unsaved, unsaved_bytes, save_at, totals }
    }

    fn add(&mut self, tally: &Tally, now: Timestamp) {
        if tally.second != self.second {
            self.close_sheet();
            self.second = tally.second;
        }
        self.sheet.add(tally);
        self.unsaved += 1;
        self.unsaved_bytes += tally.entries.len();
        self.save_at.get_or_insert(now + SAVE_AFTER);
    }

    fn close_sheet(&mut self) {
        let cells = std::mem::take(&mut self.sheet).cells;
        let mut totals = self.totals.lock();
        for (dimension, name, counts) in cells {
            self.ledger.add(self.second, dimension, &name, &counts);
            if let Some(totals) = totals.as_mut().filter(|_| dimension != Dimension::All) {
                add_to(&mut totals[dimension as usize], &name, &counts);
            }
        }
    }

    fn sheet_ends_at(&self) -> Option<Timestamp> {
        let end = self.second.saturating_add(1).saturating_mul(1000);
        (!self.sheet.cells.is_empty()).then_some(Timestamp(end))
    }

    fn save(&mut self, cx: &mut Context) -> Result<()> {
        self.close_sheet();
        self.ledger.save(cx)?;
        (0..self.unsaved).for_each(|number| UNSAVED.remove(cx, &number.to_be_bytes()));
        (self.unsaved, self.unsaved_bytes, self.save_at) = (0, 0, None);
        Ok(())
    }
}

impl Stage for Traffic {
    type Input = Tally;
    type Note = Question;

    fn open(&mut self, cx: &mut Context) -> Result<()> {
        // The task's last owner has these in its totals.
        let totals = std::mem::take(&mut self.totals);
        UNSAVED.all(cx)?.iter().for_each(|(_, tally)| self.add(tally, cx.now()));
        self.close_sheet();
        totals.lock().get_or_insert_default();
        self.totals = totals;
        Ok(())
    }

    fn process(&mut self, tally: Tally, cx: &mut Context) -> Result<()> {
        UNSAVED.insert(cx, &self.unsaved.to_be_bytes(), &tally, None);
        self.add(&tally, cx.now());
        Ok(())
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_note(&mut self, question: Question, cx: &mut Context) -> Result<()> {
        self.close_sheet();
        cx.post(question.reply_to, &self.ledger.answer(&question, cx)?);
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let has_come = |time: Option<Timestamp>| time.is_some_and(|at| at <= cx.now());
        if has_come(self.sheet_ends_at()) {
            self.close_sheet();
        }
        let is_full = self.unsaved >= MOST_UNSAVED || self.unsaved_bytes >= MOST_UNSAVED_BYTES;
        if is_full || has_come(self.save_at) { self.save(cx) } else { Ok(()) }
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.sheet_ends_at().into_iter().chain(self.save_at).min()
    }

    fn drain(&mut self, _: &mut Context) {
        self.close_sheet();
    }
}
