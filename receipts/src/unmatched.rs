//! What becomes of a final receipt that stays parked.
//!
//! It is reviewed soon after it came, when it goes on the operator's list, and again when its wait
//! is over and it is reported. If other id settings would match it, it then stays for as long as its
//! message may.

use catalogue::Catalogue;
use proto::history::Unmatched;
use proto::journal::note_unmatched;
use proto::records::Receipt;
use proto::state::{Awaited, Parked, Review};
use stream::{Context, DueRow, Result, Timestamp};

use crate::advice::{Advice, Finding};
use crate::ids::{Settings, account_in};
use crate::join::{Joins, Match, Scope};
use crate::matching::By;
use crate::notices::report_unmatched;
use crate::strays::{self, Entry};
use crate::timers::{receipt_timeout, wait};

pub struct Reviewer<'a> {
    pub catalogue: &'a Catalogue,
    pub joins: &'a mut Joins,
    pub advice: &'a mut Advice,
    /// The receipts that have matched after all.
    pub matches: Vec<Match>,
}

impl Reviewer<'_> {
    pub fn on_due(mut self, row: &DueRow, cx: &mut Context) -> Result<Vec<Match>> {
        match self.joins.on_due(row, cx)? {
            Some((key, due)) => due.into_iter().try_for_each(|it| self.review(key, it, cx))?,
            None => {
                strays::on_due(row, self.catalogue, cx, |name, it, cx| self.retry(name, it, cx))?;
            }
        }
        Ok(self.matches)
    }

    fn review(&mut self, key: &[u8], mut parked: Parked, cx: &mut Context) -> Result<()> {
        let (receipt, account, now) = (&parked.receipt, account_in(key), cx.now());
        let supplier = self.catalogue.last_known(&receipt.supplier);
        let scope = Scope { account: &account, settings: Settings::of(supplier) };
        // The settings may have changed since it came.
        if let Some(part) = self.joins.find(scope, receipt, cx)? {
            return self.matched(part, parked, cx);
        }
        let finding = Finding::of(scope, receipt, cx)?;
        let (is_stray, keeping) = (finding.is_stray, receipt_timeout(supplier));
        let mut review = parked.review.unwrap_or_default();
        let is_first = parked.review.is_none();
        if review.is_reported {
            return Ok(());
        } else if is_first {
            review.is_redundant = self.has_finished(scope, &parked);
        }
        // As a last resort the second id needs no handset, unless one points elsewhere. A receipt
        // that gives none has nothing better to wait for.
        if let [_, Some(second)] = scope.settings.sought(receipt)
            && (receipt.handset.is_empty() || !is_first && finding.settings.is_none())
            && !review.is_redundant
            && let Some(part) = self.joins.take(&account, receipt, &second, By::Id, cx)?
        {
            return self.matched(part, parked.clone(), cx);
        }
        if is_first {
            if !review.is_redundant {
                self.advice.weigh(&receipt.supplier, &finding, now);
                let settings = finding.settings.clone();
                let is_confirmed = !self.advice.confirmed(&receipt.supplier, finding).is_empty();
                list(receipt, settings, is_confirmed, cx);
            }
        } else {
            let advice = self.advice.confirmed(&receipt.supplier, finding);
            report_unmatched(receipt, parked.review, advice, cx);
            self.joins.remove_twin(&parked, cx)?;
            if !is_stray || review.place == Some(EVICTED) {
                return Ok(());
            }
            review.is_reported = true;
            parked.wait = wait(Timestamp(parked.wait.from), keeping);
            parked.twin = None;
        }
        if is_stray && review.place.is_none() {
            let (name, until) = (&parked.receipt.supplier, Timestamp(parked.wait.from) + keeping);
            let (place, oldest) = strays::add(name, scope.settings, key, until, cx)?;
            review.place = Some(place);
            oldest.map_or(Ok(()), |oldest| self.evict(name, oldest, cx))?;
        }
        self.joins.park(key, Parked { review: Some(review), ..parked }, cx)
    }

    fn has_finished(&self, scope: Scope, parked: &Parked) -> bool {
        let mut ids = scope.settings.sought(&parked.receipt).into_iter().flatten();
        ids.any(|sought| self.joins.finished.has(&crate::ids::key(scope.account, &sought.id)))
    }

    /// Tries a stray under new settings, and says whether it is still unmatched.
    fn retry(&mut self, supplier: &str, (place, stray): Entry, cx: &mut Context) -> Result<bool> {
        let Some(parked) = self.joins.unpark(&stray.key, supplier, place, cx)? else {
            return Ok(false);
        };
        let settings = Settings::of(self.catalogue.last_known(supplier));
        let scope = Scope { account: &account_in(&stray.key), settings };
        match self.joins.find(scope, &parked.receipt, cx)? {
            Some(part) => self.matched(part, parked, cx).map(|()| false),
            None => self.joins.park(&stray.key, parked, cx).map(|()| true),
        }
    }

    /// A stray has lost its place. One that is still in its first wait sits that out.
    fn evict(&mut self, supplier: &str, (place, stray): Entry, cx: &mut Context) -> Result<()> {
        let parked = self.joins.unpark(&stray.key, supplier, place, cx)?;
        let Some(mut parked) = parked else { return Ok(()) };
        let Some(review) = parked.review.filter(|review| !review.is_reported) else {
            return Ok(());
        };
        parked.review = Some(Review { place: Some(EVICTED), ..review });
        self.joins.park(&stray.key, parked, cx)
    }

    fn matched(&mut self, part: Awaited, parked: Parked, cx: &mut Context) -> Result<()> {
        self.joins.remove_twin(&parked, cx)?;
        strike(&parked, cx);
        self.matches.push((part, parked.receipt.ending));
        Ok(())
    }
}

/// Puts a receipt on the list that the operator sees.
pub fn list(receipt: &Receipt, settings: Option<String>, is_confirmed: bool, cx: &mut Context) {
    let (receipt, settings) = (receipt.clone(), settings.unwrap_or_default());
    note_unmatched(cx, Unmatched { receipt, settings, is_confirmed, has_matched: false });
}

/// Takes a receipt that has matched off that list, if it has waited long enough to be on it.
pub fn strike(parked: &Parked, cx: &mut Context) {
    if parked.review.is_some() {
        let receipt = parked.receipt.clone();
        note_unmatched(cx, Unmatched { receipt, has_matched: true, ..Unmatched::default() });
    }
}

/// In place of a place.
const EVICTED: u64 = u64::MAX;
