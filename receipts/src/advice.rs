//! Tells the operator which profile settings would suit a supplier's receipts better.
//!
//! No id goes to the log, since ids may hold phone numbers.

use std::time::Duration;

use catalogue::profile::IdBase::{Decimal, Hex};
use catalogue::profile::IdRules;
use foldhash::HashMap;
use proto::records::Receipt;
use stream::{Context, Result, Timestamp};

use crate::ids::Sought;
use crate::join::{Joins, Scope};
use crate::matching::{By, fit};

/// By how many the receipts that speak for a setting must outnumber the other unmatched ones.
const ENOUGH: u32 = 3;
/// So that old evidence is soon outvoted.
const MOST_LEAD: u32 = 20;
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10 * 60);

/// What other id settings would make of an unmatched receipt.
#[derive(Default)]
pub struct Finding {
    /// Some would find a part.
    pub is_stray: bool,
    /// These would find one that went to the receipt's handset, or any if it gives none.
    pub settings: Option<String>,
}

impl Finding {
    pub fn of(scope: Scope, receipt: &Receipt, cx: &Context) -> Result<Self> {
        let IdRules { mut response, text, tlv, exact } = scope.settings.rules;
        let (mut is_stray, mut keys, mut is_loose) = (false, Vec::new(), false);
        let sources =
            [("text_id_base", &receipt.text_id, text), ("tlv_id_base", &receipt.tlv_id, tlv)];
        for (name, id, base) in sources {
            let is_converted = base != scope.settings.rules.response;
            for conversion in [None, Some((Decimal, Hex)), Some((Hex, Decimal))] {
                let (from, to) = conversion.unwrap_or_default();
                let Some(sought) = Sought::new(id, from, to, false) else { break };
                let parts = Joins::peek(scope.account, &sought, cx)?;
                let finds = |by| parts.iter().any(|part| fit(receipt, &sought, by, part).is_some());
                is_stray |= finds(By::Id);
                if finds(By::all_that_is_in(receipt)) {
                    response = conversion.map_or(response, |_| to);
                    is_loose |= conversion.is_none() && exact;
                    if conversion.is_some() || is_converted {
                        keys.push((name, conversion.map(|_| from)));
                    }
                    break;
                }
            }
        }
        if !keys.is_empty() {
            keys.insert(0, ("response_id_base", None));
        }
        let bases =
            keys.iter().map(|(key, it)| format!("{key} = {:?}", it.unwrap_or(response).word()));
        let settings: Vec<_> = bases.chain(is_loose.then(|| "exact_ids = false".into())).collect();
        Ok(Self { is_stray, settings: (!settings.is_empty()).then(|| settings.join(", ")) })
    }
}

/// By supplier. It is gathered anew after a restart.
#[derive(Default)]
pub struct Advice(HashMap<String, Evidence>);

#[derive(Default)]
struct Evidence {
    /// A running majority vote.
    leader: Option<String>,
    lead: u32,
    at_odds: u64,
    quiet_on_ids: Quiet,
    quiet_on_states: Quiet,
}

impl Advice {
    pub fn weigh(&mut self, supplier: &str, finding: &Finding, now: Timestamp) {
        let evidence = self.0.entry(supplier.to_owned()).or_default();
        if let Some(settings) = evidence.vote(finding.settings.as_deref(), now) {
            tracing::warn!(
                supplier,
                "supplier {supplier}: its receipts match no message, but would with {settings} \
                 under [suppliers.{supplier}.profile]; they are kept, and join once that is set"
            );
        }
    }

    /// The finding's settings, if enough receipts have spoken for them. Otherwise empty.
    pub fn confirmed(&self, supplier: &str, finding: Finding) -> String {
        let evidence = self.0.get(supplier).filter(|evidence| evidence.lead >= ENOUGH);
        let is_confirmed = evidence.is_some_and(|evidence| evidence.leader == finding.settings);
        finding.settings.filter(|_| is_confirmed).unwrap_or_default()
    }

    pub fn count_disagreement(&mut self, supplier: &str, now: Timestamp) {
        let evidence = self.0.entry(supplier.to_owned()).or_default();
        evidence.at_odds += 1;
        if evidence.quiet_on_states.is_over(now) {
            tracing::warn!(
                supplier,
                "supplier {supplier}: receipts give one state in their TLV and another in their \
                 text ({} so far); receipt_trusts in its profile says which counts",
                evidence.at_odds
            );
        }
    }
}

impl Evidence {
    /// With counters for ids, one receipt may fit another setting by chance, but most do not.
    /// Returns the settings if it is time to name them.
    fn vote<'a>(&mut self, settings: Option<&'a str>, now: Timestamp) -> Option<&'a str> {
        if self.lead == 0 {
            self.leader = settings.map(str::to_owned);
        }
        if settings.is_none() || self.leader.as_deref() != settings {
            self.lead = self.lead.saturating_sub(1);
            return None;
        }
        self.lead = MOST_LEAD.min(self.lead + 1);
        settings.filter(|_| self.lead >= ENOUGH && self.quiet_on_ids.is_over(now))
    }
}

/// The time after a warning.
#[derive(Default)]
struct Quiet(Timestamp);

impl Quiet {
    /// If so, it starts again.
    fn is_over(&mut self, now: Timestamp) -> bool {
        let is_over = self.0 <= now;
        if is_over {
            self.0 = now + BETWEEN_WARNINGS;
        }
        is_over
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_third_agreeing_receipt_earns_a_warning_and_the_next_comes_ten_minutes_later() {
        let mut evidence = Evidence::default();
        let mut warns = |second: &u64| evidence.vote(Some("a"), Timestamp(second * 1000)).is_some();
        assert_eq!(Vec::from_iter((1..1000).filter(&mut warns)), [3, 603]);
    }
}
