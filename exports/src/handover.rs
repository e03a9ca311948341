//! The hand-over of a job's oldest file.
//!
//! ```text
//!              uploaded: the completion is stored              renamed, or "no such file"
//!  waiting ─► Upload ───────────────────────────► Rename ──────────────────────────────► done
//!     ▲         │                                  │   ▲                                   ▲
//!     └─────────┘ anything else      anything else ▼   │ it is there                       │
//!    under a new name                              Look ───────────────────────────────────┘
//!                                                                  "no such file"
//! ```
//!
//! Only the row says where a file stands. So after a restart, the next order is `Upload` if no
//! completion is stored, and `Look` if one is.

use std::time::Duration;

use proto::exports::order::Step;
use proto::exports::report::Outcome;
use proto::exports::{
    Blocks, Completion, File, Handed, Order, Rename, Report, Settlement, Sighting, Trouble, Upload,
};
use stream::{Address, Context, Result, Timestamp};

use crate::job::Job;
use crate::names::{final_name, temporary_name};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const BLOCKS_PER_ORDER: u64 = 16;

/// What a task remembers of its courier. Losing it costs an upload or a look.
#[derive(Default)]
pub struct Handover {
    /// The last report's sender and turn.
    heard: Option<(Address, u64)>,
    /// The answer to that report.
    order: Option<Order>,
    /// The last order is the first rename that any node has been given for this file.
    is_first_rename: bool,
    pause: Duration,
    retry_at: Timestamp,
}

impl Handover {
    pub fn hurry(&mut self) {
        (self.pause, self.retry_at) = Default::default();
    }

    /// When a courier that waits may be given work.
    pub fn ready_at(&self) -> Option<Timestamp> {
        (self.heard.is_some() && self.order.is_none()).then_some(self.retry_at)
    }
}

impl Job {
    pub fn on_report(&mut self, from: Address, report: Report, cx: &mut Context) -> Result<()> {
        match self.handover.heard {
            Some((courier, turn)) if courier == from && report.turn <= turn => {
                self.handover.order.iter().for_each(|order| cx.post(from, order));
                return Ok(());
            }
            _ => (self.handover.heard, self.handover.order) = (Some((from, report.turn)), None),
        }
        let is_first_rename = std::mem::take(&mut self.handover.is_first_rename);
        let head = self.backlog.head(&self.row, cx)?;
        let Some(file) = head.filter(|_| self.is_current(report.attempt)) else { return Ok(()) };
        match (report.outcome, self.row.completion.clone()) {
            (Some(Outcome::Fetch(first)), None) if first >= file.first_block => {
                let positions = first..file.end_block.min(first.saturating_add(BLOCKS_PER_ORDER));
                let blocks =
                    positions.map(|at| self.backlog.block(at, cx)).collect::<Result<_>>()?;
                self.order(Step::Blocks(Blocks { blocks }), cx);
            }
            (Some(Outcome::Uploaded(sighting)), None) => {
                self.order_rename(&file, sighting, cx);
                self.handover.is_first_rename = true;
            }
            (Some(Outcome::Found(found)), Some(stored)) if found.bytes == stored.bytes => {
                self.order_rename(&file, found, cx);
            }
            (Some(Outcome::Found(Sighting { place, bytes })), Some(stored)) => {
                let why = format!("it had {} bytes, and has {bytes} in {place}", stored.bytes);
                self.row.completion = Some(Completion { is_damaged: true, ..stored });
                self.doubt(&why, cx.now());
            }
            (Some(Outcome::Absent(_)), Some(stored)) if stored.is_damaged => {
                self.doubt("it was damaged, and has now gone", cx.now());
            }
            (Some(Outcome::Absent(place)), Some(stored)) if place == stored.place => {
                if is_first_rename {
                    self.note_taken(&file, cx);
                }
                self.finish(&file, cx.now());
            }
            (Some(Outcome::Absent(place)), Some(stored)) => {
                let why = format!(
                    "it was uploaded to {}, and is not in {place}. Bring back the first folder, \
                     or move the file if it is still there",
                    stored.place
                );
                self.doubt(&why, cx.now());
            }
            (Some(Outcome::Renamed(_)), Some(_)) => self.finish(&file, cx.now()),
            (Some(Outcome::Failed(why)), _) => self.fail(why, cx.now()),
            _ => {}
        }
        Ok(())
    }

    /// Gives a courier that waits its next order, if it is time for one.
    pub fn dispatch(&mut self, head: &File, cx: &mut Context) {
        if self.handover.ready_at().is_none_or(|at| cx.now() < at) {
            return;
        }
        match self.row.completion {
            Some(_) => self.order(Step::Look(true), cx),
            None => {
                self.row.attempts += 1;
                let File { first_block, end_block, .. } = *head;
                let last_handed = self.row.last_file.as_ref().map(|it| it.temporary_name.clone());
                self.order(Step::Upload(Upload { first_block, end_block, last_handed }), cx);
            }
        }
    }

    /// The operator's word on a file in doubt. Returns whether that file was.
    pub fn settle(&mut self, settlement: Settlement, cx: &Context) -> Result<bool> {
        let is_in_doubt = self.row.completion.as_ref().is_some_and(|it| it.is_in_doubt);
        let head = self.backlog.head(&self.row, cx)?;
        let Some(file) = head.filter(|_| is_in_doubt && settlement.file == self.row.handed + 1)
        else {
            return Ok(false);
        };
        match settlement.was_received {
            true => self.finish(&file, cx.now()),
            false => self.give_up_attempt(),
        }
        Ok(true)
    }

    /// From here on, no report of the last attempt counts.
    pub fn give_up_attempt(&mut self) {
        (self.row.completion, self.row.attempts) = (None, self.row.attempts + 1);
        self.handover.hurry();
    }

    fn is_current(&self, attempt: u64) -> bool {
        attempt == self.row.attempts
    }

    fn order_rename(&mut self, file: &File, Sighting { place, bytes }: Sighting, cx: &mut Context) {
        self.row.completion =
            Some(Completion { place: place.clone(), bytes, ..Default::default() });
        self.order(Step::Rename(Rename { name: self.name_of(file), place }), cx);
    }

    fn order(&mut self, step: Step, cx: &mut Context) {
        let Some((courier, turn)) = self.handover.heard else { return };
        let (attempt, temporary_name) = (self.row.attempts, self.temporary_name());
        let order = Order { turn, attempt, temporary_name, step: Some(step) };
        cx.post(courier, &order);
        self.handover.order = Some(order);
    }

    fn finish(&mut self, file: &File, now: Timestamp) {
        let (name, bytes) = (self.name_of(file), self.row.completion.as_ref().map(|it| it.bytes));
        tracing::debug!("export {}: handed over {name}", self.export);
        self.row.handed += 1;
        let (number, records, bytes) = (self.row.handed, file.records, bytes.unwrap_or_default());
        let (at, temporary_name) = (now.0, self.temporary_name());
        self.row.last_file = Some(Handed { number, name, records, bytes, at, temporary_name });
        self.row.failing_since = None;
        self.backlog.drop_head(file, &mut self.row);
        self.give_up_attempt();
    }

    fn fail(&mut self, text: String, now: Timestamp) {
        if self.row.failing_since.is_none() {
            tracing::warn!("export {}: {text}; it will be tried again", self.export);
        }
        self.row.failing_since.get_or_insert(now.0);
        self.row.last_error = Some(Trouble { at: now.0, text });
        self.handover.pause = (2 * self.handover.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.handover.retry_at = now + self.handover.pause;
    }

    /// Looking goes on, since the operator may put things back.
    fn doubt(&mut self, why: &str, now: Timestamp) {
        self.row.completion.iter_mut().for_each(|it| it.is_in_doubt = true);
        let (export, number, name) = (&self.export, self.row.handed + 1, self.temporary_name());
        let text = format!(
            "file {number}, uploaded as {name}, is in doubt: {why}. To go on without it, ask the \
             receiver, and run `smsluice exports settle {export} {number}` with --received or \
             --not-received"
        );
        self.fail(text, now);
    }

    fn note_taken(&mut self, file: &File, cx: &mut Context) {
        let text = format!(
            "{} was taken or removed before it could be renamed to {}. It was whole, and counts \
             as handed over. Check that the receiver has it, and make it leave alone names that \
             start with a dot",
            self.temporary_name(),
            self.name_of(file),
        );
        self.raise_taken(text, cx);
    }

    fn name_of(&self, head: &File) -> String {
        final_name(&self.export, self.row.handed + 1, Timestamp(head.cut_at))
    }

    fn temporary_name(&self) -> String {
        temporary_name(&self.export, self.row.born_at, self.row.attempts)
    }
}
