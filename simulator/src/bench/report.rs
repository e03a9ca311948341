//! The result of a run.

use std::fmt;

use serde::Serialize;

use super::Latency;

/// Counts of parts so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub submitted: u64,
    pub acknowledged: u64,
    pub at_supplier: u64,
    pub receipts: u64,
    /// Answers that said "try later".
    pub try_later: u64,
    /// Extra copies at the supplier that the gateway caused.
    pub repeated: u64,
}

/// One stretch of a run. A time counts in the stretch in which it ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub parts_per_second: f64,
    pub submit_to_ack: Latency,
    pub submit_to_supplier: Latency,
    pub submit_to_receipt: Latency,
}

/// The phases of a run whose receipts were held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Held {
    /// From the first submit until the supplier had every part.
    pub fill_seconds: f64,
    /// From the release until the customer had a receipt.
    pub first_receipt_seconds: f64,
    /// From then until it had the last.
    pub return_seconds: f64,
}

/// Every count is of parts unless it says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// Parts whose receipt came back, over the time from the first submit to the last receipt.
    pub parts_per_second: f64,
    pub seconds: f64,
    /// None was asked for, so a part counted once it was acknowledged and at the supplier.
    pub without_receipts: bool,
    pub submit_to_ack: Latency,
    pub submit_to_supplier: Latency,
    pub submit_to_receipt: Latency,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub intervals: Vec<Interval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,

    pub messages: u64,
    pub submitted: u64,
    pub acknowledged: u64,
    pub at_supplier: u64,
    pub receipts: u64,

    /// Answers that said "try later". The part was sent again after a pause.
    pub try_later: u64,
    /// Times that a customer's connection ended during the run.
    pub disconnects: u64,
    /// Submits that got no answer. The part was sent again, and the gateway may have both.
    pub resubmitted: u64,
    /// Extra copies at the supplier that a resubmit explains.
    pub resubmitted_copies: u64,
    /// Receipts under ids that we never saw, up to one for each resubmit.
    pub resubmitted_receipts: u64,

    /// The run was given up because nothing moved.
    pub stalled: bool,
    /// Refused for good.
    pub refused: u64,
    /// The status of the first such refusal.
    pub first_refusal: Option<String>,
    /// Still without an answer, or waiting to be sent again, at the end.
    pub unacknowledged: u64,
    /// Never at the supplier, though the whole message was acknowledged.
    pub lost: u64,
    /// Extra copies at the supplier that the gateway caused.
    pub repeated: u64,
    /// Those repeats that had a new concatenation reference, so a handset could not drop them.
    pub repeated_with_new_reference: u64,
    /// Copies with a changed text, address or coding, or a header that does not join them up.
    pub altered: u64,
    /// Submits at the supplier that are no part of this run, or whose tag is damaged.
    pub foreign: u64,
    /// At the supplier ahead of the part before.
    pub out_of_order: u64,
    /// On another bind than the part before, while that bind was still open.
    pub split_across_binds: u64,
    pub receipts_missing: u64,
    pub receipts_repeated: u64,
    /// Final receipts with a state other than DELIVRD.
    pub receipts_not_delivered: u64,
    /// Unreadable, or under ids that we never saw and that no resubmit explains.
    pub receipts_unknown: u64,
}

impl Report {
    /// Whether the gateway did nothing wrong at all.
    pub fn is_clean(&self) -> bool {
        self.is_clean_but_for_repeats() && self.repeated == 0 && self.receipts_repeated == 0
    }

    /// Whether the only faults are those that a crash allows: parts repeated under the same
    /// reference, and receipts repeated.
    pub fn is_clean_but_for_repeats(&self) -> bool {
        !self.stalled && self.faults().iter().all(|&(_, count)| count == 0)
    }

    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Judged<'a> {
            clean: bool,
            #[serde(flatten)]
            report: &'a Report,
        }
        let judged = Judged { clean: self.is_clean(), report: self };
        serde_json::to_string_pretty(&judged).expect("a report holds only plain values")
    }

    fn faults(&self) -> [(&'static str, u64); 11] {
        [
            ("refused", self.refused),
            ("never acknowledged", self.unacknowledged),
            ("lost", self.lost),
            ("repeated with a new reference", self.repeated_with_new_reference),
            ("altered", self.altered),
            ("not of this run", self.foreign),
            ("out of order", self.out_of_order),
            ("split across binds", self.split_across_binds),
            ("receipts missing", self.receipts_missing),
            ("receipts not DELIVRD", self.receipts_not_delivered),
            ("receipts for unknown ids", self.receipts_unknown),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { parts_per_second, seconds, .. } = self;
        let (count, end) = match self.without_receipts {
            true => (self.at_supplier, "at the supplier"),
            false => (self.receipts, "receipts back"),
        };
        writeln!(f, "{parts_per_second:.0} parts/s ({count} {end} in {seconds:.2} s)\n")?;

        writeln!(f, "{:<30}{:>10}{:>10}{:>10}", "ms from submit to", "p50", "p99", "max")?;
        let times = [
            ("acknowledgement", self.submit_to_ack),
            ("supplier", self.submit_to_supplier),
            ("receipt", self.submit_to_receipt),
        ];
        let shown = times.len() - usize::from(self.without_receipts);
        for (name, Latency { p50_ms, p99_ms, max_ms }) in &times[..shown] {
            writeln!(f, "  {name:<28}{p50_ms:>10.2}{p99_ms:>10.2}{max_ms:>10.2}")?;
        }

        if !self.intervals.is_empty() {
            writeln!(f, "\n{:<30}   parts/s  supplier   receipt", "each interval, with p99 in ms")?;
        }
        for (interval, number) in self.intervals.iter().zip(1..) {
            let Interval { parts_per_second: rate, submit_to_supplier, submit_to_receipt, .. } =
                interval;
            let (supplier, receipt) = (submit_to_supplier.p99_ms, submit_to_receipt.p99_ms);
            writeln!(f, "  {number:<28}{rate:>10.0}{supplier:>10.2}{receipt:>10.2}")?;
        }
        if let Some(Held { fill_seconds, first_receipt_seconds, return_seconds }) = self.held {
            writeln!(f, "\n{:<30}{fill_seconds:>10.2}", "seconds to the supplier")?;
            writeln!(f, "{:<30}{first_receipt_seconds:>10.2}", "  release to first receipt")?;
            writeln!(f, "{:<30}{return_seconds:>10.2}", "  first receipt to last")?;
        }

        writeln!(f)?;
        let always = [
            ("messages", self.messages),
            ("parts submitted", self.submitted),
            ("acknowledged", self.acknowledged),
            ("at the supplier", self.at_supplier),
        ];
        let if_any = [
            ("told to try later", self.try_later),
            ("binds lost", self.disconnects),
            ("unanswered and sent again", self.resubmitted),
            ("  extra copies from that", self.resubmitted_copies),
            ("  extra receipts from that", self.resubmitted_receipts),
            ("repeated at the supplier", self.repeated),
            ("receipts repeated", self.receipts_repeated),
        ];
        let if_any = if_any.into_iter().chain(self.faults()).filter(|&(_, count)| count > 0);
        for (name, count) in always.into_iter().chain(if_any) {
            writeln!(f, "{name:<30}{count:>10}")?;
        }

        writeln!(f)?;
        if let Some(status) = &self.first_refusal {
            writeln!(f, "The first refusal was {status}.")?;
        }
        f.write_str(match (self.is_clean(), self.is_clean_but_for_repeats()) {
            (true, _) if self.without_receipts => "Clean: nothing lost, repeated or altered.",
            (true, _) => "Clean: nothing lost, repeated or altered, and every receipt came back.",
            (_, true) => "Nothing lost or altered, but there were repeats.",
            _ if self.stalled => "NOT CLEAN: gave up waiting for the gateway.",
            _ => "NOT CLEAN: see the counts above.",
        })
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { submitted, acknowledged, at_supplier, receipts, .. } = self;
        if *submitted == 0 {
            return f.write_str("waiting for binds on both sides");
        }
        write!(f, "acknowledged {acknowledged}, at the supplier {at_supplier}, receipts {receipts}")
    }
}
