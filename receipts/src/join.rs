//! Where parts and receipts meet, whichever comes first: a row for each of a supplier's ids.
//!
//! A parked receipt has a timer. An awaited part has none, since its message removes it.

use proto::events::{Direction, Event, Kind};
use proto::records::{Ending, Id, Receipt};
use proto::state::{Awaited, Join, Parked, Wait};
use proto::topics::publish;
use stream::{Context, DueRow, Result, Table};

use crate::matching::{By, fit, key, text_key};
use crate::timers::Grace;

const JOINS: Table<Join> = Table::new(1);

/// Of parts, and of receipts, under one id: room for a message whose parts all share it.
const MOST_PER_ID: usize = 256;

/// A part, and what its receipt says.
pub type Match = (Awaited, Ending);

#[derive(Clone, Copy)]
pub struct Joins(pub Grace);

impl Joins {
    /// A part was taken. Returns the ending in its receipt, if that came first.
    pub fn expect(self, supplier: &str, part: Awaited, cx: &mut Context) -> Result<Option<Ending>> {
        if part.supplier_id.is_empty() {
            return Ok(None);
        }
        let parked = self.update(&key(supplier, &part.supplier_id), cx, |join| {
            let best = best(&join.parked, |parked| {
                let by = if parked.by_text { By::TextIdAndHandset } else { By::Id };
                fit(&parked.receipt, by, &part)
            });
            if best.is_none() {
                push_bounded(&mut join.awaited, part);
            }
            best.map(|at| join.parked.remove(at))
        })?;
        let Some(parked) = parked else { return Ok(None) };
        self.remove_other_copy(&parked, cx)?;
        Ok(Some(parked.receipt.ending))
    }

    /// A part needs its receipt no more.
    pub fn forget(self, supplier: &str, id: &[u8], message: Id, cx: &mut Context) -> Result<()> {
        self.update(&key(supplier, id), cx, |join| join.awaited.retain(|p| p.message != message))
    }

    /// A receipt came. Returns its part, or else parks it for as long as `parking` says.
    pub fn offer(
        self,
        mut receipt: Receipt,
        parking: impl FnOnce(&Receipt) -> Wait,
        cx: &mut Context,
    ) -> Result<Option<Match>> {
        if receipt.id.is_empty() {
            receipt.id = receipt.text_id.take().unwrap_or_default();
        }
        if receipt.id.is_empty() {
            report_unmatched(&receipt, cx);
            return Ok(None);
        }
        let key = key(&receipt.supplier, &receipt.id);
        let mut join = JOINS.take(cx, &key)?.unwrap_or_default();
        let part = match take_part(&mut join, &receipt, By::Id) {
            Some(part) => Some(part),
            None => self.take_part_by_text(&receipt, By::TextIdAndHandset, cx)?,
        };
        if let Some(part) = part {
            self.keep(&key, &join, cx);
            return Ok(Some((part, receipt.ending)));
        }

        let parked = Parked { wait: parking(&receipt), receipt, by_text: false };
        let copy = text_key(&parked.receipt).map(|key| (key, parked.clone()));
        let pushed_out = push_bounded(&mut join.parked, parked);
        self.keep(&key, &join, cx);
        self.give_up(pushed_out, cx)?;
        if let Some((key, parked)) = copy {
            let copy = Parked { by_text: true, ..parked };
            let pushed_out = self.update(&key, cx, |join| push_bounded(&mut join.parked, copy))?;
            self.give_up(pushed_out, cx)?;
        }
        Ok(None)
    }

    /// Ends the wait of a due row's receipts, if it is of this table. Some may match after all.
    pub fn on_due(self, row: &DueRow, cx: &mut Context) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        let Some((key, mut join)) = JOINS.claim(row)? else { return Ok(matches) };
        let is_over = |parked: &mut Parked| self.0.due(parked.wait) <= cx.now();
        let over: Vec<_> = join.parked.extract_if(.., is_over).collect();
        self.keep(key, &join, cx);
        for parked in over.into_iter().filter(|parked| !parked.by_text) {
            match self.take_part_by_text(&parked.receipt, By::TextId, cx)? {
                Some(part) => {
                    self.remove_other_copy(&parked, cx)?;
                    matches.push((part, parked.receipt.ending));
                }
                None => self.give_up(Some(parked), cx)?,
            }
        }
        Ok(matches)
    }

    fn take_part_by_text(
        self,
        receipt: &Receipt,
        by: By,
        cx: &mut Context,
    ) -> Result<Option<Awaited>> {
        let Some(key) = text_key(receipt) else { return Ok(None) };
        self.update(&key, cx, |join| take_part(join, receipt, by))
    }

    /// The copy under the text's id goes quietly, since the first still waits or has been reported.
    fn give_up(self, parked: Option<Parked>, cx: &mut Context) -> Result<()> {
        let Some(parked) = parked.filter(|parked| !parked.by_text) else { return Ok(()) };
        report_unmatched(&parked.receipt, cx);
        self.remove_other_copy(&parked, cx)
    }

    fn remove_other_copy(self, parked: &Parked, cx: &mut Context) -> Result<()> {
        let Parked { receipt, by_text, .. } = parked;
        let Some(text_key) = text_key(receipt) else { return Ok(()) };
        let key = if *by_text { key(&receipt.supplier, &receipt.id) } else { text_key };
        self.update(&key, cx, |join| {
            if let Some(at) = join.parked.iter().position(|other| other.receipt == *receipt) {
                join.parked.remove(at);
            }
        })
    }

    fn update<T>(
        self,
        key: &[u8],
        cx: &mut Context,
        change: impl FnOnce(&mut Join) -> T,
    ) -> Result<T> {
        let mut join = JOINS.take(cx, key)?.unwrap_or_default();
        let outcome = change(&mut join);
        self.keep(key, &join, cx);
        Ok(outcome)
    }

    fn keep(self, key: &[u8], join: &Join, cx: &mut Context) {
        if !join.awaited.is_empty() || !join.parked.is_empty() {
            let due = join.parked.iter().map(|parked| self.0.due(parked.wait)).min();
            JOINS.insert(cx, key, join, due);
        }
    }
}

fn take_part(join: &mut Join, receipt: &Receipt, by: By) -> Option<Awaited> {
    best(&join.awaited, |part| fit(receipt, by, part)).map(|at| join.awaited.remove(at))
}

/// The place of the best fit, and among equals the newest.
fn best<T, F: Ord>(items: &[T], fit: impl Fn(&T) -> Option<F>) -> Option<usize> {
    let fits = items.iter().enumerate().filter_map(|(at, item)| Some((fit(item)?, at)));
    fits.max().map(|(_, at)| at)
}

/// Returns the oldest item if it had to make room.
fn push_bounded<T>(items: &mut Vec<T>, item: T) -> Option<T> {
    items.push(item);
    (items.len() > MOST_PER_ID).then(|| items.remove(0))
}

fn report_unmatched(receipt: &Receipt, cx: &mut Context) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let event = Event {
        time: cx.now().0,
        kind: Kind::ReceiptUnmatched.into(),
        direction: Direction::Mt.into(),
        supplier: receipt.supplier.clone(),
        destination: text(&receipt.handset),
        state: receipt.ending.state,
        cause: receipt.ending.cause,
        peer_error: text(&receipt.ending.peer_error),
        supplier_ids: vec![text(&receipt.id)],
        ..Event::default()
    };
    publish(cx, &event);
}
