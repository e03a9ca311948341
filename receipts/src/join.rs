//! Where parts and receipts meet, whichever comes first: a row for each of a supplier's ids.
//!
//! A parked receipt has a timer. An awaited part has none, since its message removes it.

use std::cmp::Reverse;

use proto::records::{Ending, Id, Receipt};
use proto::state::{Awaited, Join, Parked, Wait};
use stream::{Context, DueRow, Result, Table, Timestamp};

use crate::finished::Finished;
use crate::ids::{Settings, Sought, key};
use crate::matching::{By, fit};
use crate::notices::report_unmatched;
use crate::timers::{FIRST_REVIEW, Grace, wait};

const JOINS: Table<Join> = Table::new(1);

/// Of parts, and of receipts, under one id: room for a message whose parts all share it.
const MOST_PER_ID: usize = 256;
/// Intermediate receipts are parked only in a row with fewer than this, so they push out nothing.
const ROOM_FOR_PROGRESS: usize = 8;

/// A part, and what its receipt says.
pub type Match = (Awaited, Ending);

/// Whose ids are meant, and how to read them.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The supplier, or its receipt group.
    pub account: &'a str,
    pub settings: Settings,
}

#[derive(Default)]
pub struct Joins {
    pub grace: Grace,
    pub finished: Finished,
}

impl Joins {
    /// A part was taken. Returns its final receipt and its intermediate ones, if they came first.
    pub fn expect(
        &mut self,
        scope: Scope,
        part: Awaited,
        cx: &mut Context,
    ) -> Result<(Option<Ending>, Vec<Ending>)> {
        if part.supplier_id.is_empty() {
            return Ok((None, Vec::new()));
        }
        let key = key(scope.account, &part.supplier_id);
        let (last, progress) = self.update(&key, cx, |join| {
            let fit = |Parked { receipt, is_copy, .. }: &Parked| {
                let [first, second] = scope.settings.sought(receipt);
                let (sought, by) =
                    if *is_copy { (second, By::IdAndHandset) } else { (first, By::Id) };
                fit(receipt, &sought?, by, &part)
            };
            let is_progress = |it: &mut Parked| is_intermediate(it) && fit(it).is_some();
            let progress: Vec<_> = join.parked.extract_if(.., is_progress).collect();
            // Among equals the oldest, which would also have won had the part come first.
            let fits = join.parked.iter().enumerate();
            let best = fits.filter_map(|(at, parked)| Some((fit(parked)?, Reverse(at)))).max();
            if best.is_none() {
                join.awaited.push(part);
                trim(&mut join.awaited);
            }
            (best.map(|(_, Reverse(at))| join.parked.remove(at)), progress)
        })?;
        if let Some(last) = &last {
            crate::unmatched::strike(last, cx);
            self.finished.add(&key);
        }
        last.iter().chain(&progress).try_for_each(|parked| self.remove_twin(parked, cx))?;
        let ending = |parked: Parked| parked.receipt.ending;
        Ok((last.map(ending), progress.into_iter().map(ending).collect()))
    }

    /// A part needs its receipt no more.
    pub fn forget(&mut self, account: &str, id: &[u8], of: Id, cx: &mut Context) -> Result<()> {
        let key = key(account, id);
        self.finished.add(&key);
        self.update(&key, cx, |join| join.awaited.retain(|part| part.message != of))
    }

    /// A receipt came. Returns its part, or else parks it for as long as `parking` says.
    pub fn offer(
        &mut self,
        scope: Scope,
        receipt: Receipt,
        parking: impl FnOnce() -> Wait,
        cx: &mut Context,
    ) -> Result<Option<Match>> {
        let [Some(first), second] = scope.settings.sought(&receipt) else {
            report_unmatched(&receipt, None, String::new(), cx);
            return Ok(None);
        };
        let own = key(scope.account, &first.id);
        let mut join = JOINS.take(cx, &own)?.unwrap_or_default();
        if let Some(part) = self.take_from(&own, &mut join, &receipt, &first, By::Id) {
            self.keep(&own, &join, cx);
            return Ok(Some((part, receipt.ending)));
        }
        if let Some(second) = &second {
            // Two overlong ids may share the row.
            self.keep(&own, &join, cx);
            if let Some(part) = self.take(scope.account, &receipt, second, By::IdAndHandset, cx)? {
                return Ok(Some((part, receipt.ending)));
            }
            join = JOINS.take(cx, &own)?.unwrap_or_default();
        }
        let twin = second.map(|second| key(scope.account, &second.id).into());
        let parked = Parked { wait: parking(), receipt, is_copy: false, twin, review: None };
        let copy = parked.twin.clone().map(|twin| (twin, parked.clone()));
        self.park_in(&own, join, parked, cx)?;
        if let Some((twin, copy)) = copy {
            self.park(&twin, Parked { is_copy: true, twin: Some(own.into()), ..copy }, cx)?;
        }
        Ok(None)
    }

    /// The receipt's part, if it is waiting.
    pub fn find(
        &mut self,
        scope: Scope,
        receipt: &Receipt,
        cx: &mut Context,
    ) -> Result<Option<Awaited>> {
        let tries = scope.settings.sought(receipt).into_iter().flatten();
        for (sought, by) in tries.zip([By::Id, By::IdAndHandset]) {
            if let Some(part) = self.take(scope.account, receipt, &sought, by, cx)? {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }

    pub fn take(
        &mut self,
        account: &str,
        receipt: &Receipt,
        sought: &Sought,
        by: By,
        cx: &mut Context,
    ) -> Result<Option<Awaited>> {
        let key = key(account, &sought.id);
        let Some(mut join) = JOINS.take(cx, &key)? else { return Ok(None) };
        let part = self.take_from(&key, &mut join, receipt, sought, by);
        self.keep(&key, &join, cx);
        Ok(part)
    }

    /// The parts that wait under an id, which stay there.
    pub fn peek(account: &str, sought: &Sought, cx: &Context) -> Result<Vec<Awaited>> {
        Ok(JOINS.get(cx, &key(account, &sought.id))?.unwrap_or_default().awaited)
    }

    /// If the row is of this table, takes out the final receipts that are due for a review.
    pub fn on_due<'a>(
        &self,
        row: &'a DueRow,
        cx: &mut Context,
    ) -> Result<Option<(&'a [u8], Vec<Parked>)>> {
        let Some((key, mut join)) = JOINS.claim(row)? else { return Ok(None) };
        let due = join.parked.extract_if(.., |parked| self.due(parked) <= cx.now());
        let due = due.filter(is_reviewed).collect();
        self.keep(key, &join, cx);
        Ok(Some((key, due)))
    }

    /// Takes out the receipt that has this place among its supplier's strays.
    pub fn unpark(
        &self,
        key: &[u8],
        supplier: &str,
        place: u64,
        cx: &mut Context,
    ) -> Result<Option<Parked>> {
        let is_it = |parked: &mut Parked| {
            parked.receipt.supplier == supplier
                && parked.review.is_some_and(|review| review.place == Some(place))
        };
        self.update(key, cx, |join| join.parked.extract_if(.., is_it).next())
    }

    pub fn park(&self, key: &[u8], parked: Parked, cx: &mut Context) -> Result<()> {
        let join = JOINS.take(cx, key)?.unwrap_or_default();
        self.park_in(key, join, parked, cx)
    }

    pub fn remove_twin(&self, parked: &Parked, cx: &mut Context) -> Result<()> {
        let Some(twin) = &parked.twin else { return Ok(()) };
        let is_twin =
            |it: &mut Parked| it.is_copy != parked.is_copy && it.receipt == parked.receipt;
        self.update(twin, cx, |join| drop(join.parked.extract_if(.., is_twin).next()))
    }

    fn park_in(&self, key: &[u8], mut join: Join, parked: Parked, cx: &mut Context) -> Result<()> {
        if !is_intermediate(&parked) || join.parked.len() < ROOM_FOR_PROGRESS {
            let at =
                join.parked.partition_point(|it| it.receipt.ending.at <= parked.receipt.ending.at);
            join.parked.insert(at, parked);
        }
        let pushed_out = trim(&mut join.parked);
        self.keep(key, &join, cx);
        let Some(parked) = pushed_out.filter(is_reviewed) else { return Ok(()) };
        report_unmatched(&parked.receipt, parked.review, String::new(), cx);
        self.remove_twin(&parked, cx)
    }

    /// The best fit, and among equals the newest. An intermediate receipt leaves it waiting.
    fn take_from(
        &mut self,
        key: &[u8],
        join: &mut Join,
        receipt: &Receipt,
        sought: &Sought,
        by: By,
    ) -> Option<Awaited> {
        let parts = join.awaited.iter().enumerate();
        let (_, at) =
            parts.filter_map(|(at, it)| Some((fit(receipt, sought, by, it)?, at))).max()?;
        if receipt.ending.is_intermediate() {
            return Some(join.awaited[at].clone());
        }
        self.finished.add(key);
        Some(join.awaited.remove(at))
    }

    fn update<T>(
        &self,
        key: &[u8],
        cx: &mut Context,
        change: impl FnOnce(&mut Join) -> T,
    ) -> Result<T> {
        let mut join = JOINS.take(cx, key)?.unwrap_or_default();
        let outcome = change(&mut join);
        self.keep(key, &join, cx);
        Ok(outcome)
    }

    fn keep(&self, key: &[u8], join: &Join, cx: &mut Context) {
        if !join.awaited.is_empty() || !join.parked.is_empty() {
            JOINS.insert(cx, key, join, join.parked.iter().map(|parked| self.due(parked)).min());
        }
    }

    fn due(&self, parked: &Parked) -> Timestamp {
        self.grace.due(match parked.review {
            None if is_reviewed(parked) => wait(Timestamp(parked.wait.from), FIRST_REVIEW),
            _ => parked.wait,
        })
    }
}

fn is_intermediate(parked: &Parked) -> bool {
    parked.receipt.ending.is_intermediate()
}

/// Copies and intermediate receipts go quietly.
fn is_reviewed(parked: &Parked) -> bool {
    !parked.is_copy && !is_intermediate(parked)
}

/// Returns the oldest item if there was no room for it.
fn trim<T>(items: &mut Vec<T>) -> Option<T> {
    (items.len() > MOST_PER_ID).then(|| items.remove(0))
}
