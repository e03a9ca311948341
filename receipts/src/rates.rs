//! Notices when a supplier delivers far less than it usually does.
//!
//! Messages are counted by the minute in which they were sent, and each minute is judged by the
//! share that was delivered promptly. So receipts that stop coming count like failures, and a burst
//! of sending does not. Only the usual rate is stored: minutes that were open at a restart, whose
//! receipts our own downtime held up, are never judged.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use proto::alerts::Alert;
use proto::events::{Direction, Event, Kind};
use proto::state::UsualRate;
use proto::topics::publish;
use stream::{Context, Result, Table, Timestamp};

/// By supplier.
const USUAL: Table<UsualRate> = Table::new(4);

const MINUTE_MS: u64 = 60_000;
/// How long after its end a minute is judged.
const PROMPT: Duration = Duration::from_secs(5 * 60);
/// Quiet minutes are added up until they have this many messages.
const LEAST_SAMPLE: u32 = 50;
/// The usual rate counts once it rests on this many messages. No sample weighs more.
const LEAST_WEIGHT: u32 = 200;
/// An hour of busy minutes.
const MOST_WEIGHT: u32 = 60 * LEAST_WEIGHT;
/// Shares of the usual rate.
const COLLAPSED_BELOW: f64 = 0.5;
const RECOVERED_FROM: f64 = 0.8;
/// How many standard deviations a sample must fall short by, too.
const DEVIATIONS: f64 = 3.0;
/// An idle supplier's usual rate is then forgotten.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default)]
pub struct Rates {
    suppliers: BTreeMap<String, Watch>,
    next_verdict: Option<Timestamp>,
}

#[derive(Default)]
struct Watch {
    /// By their starts, oldest first.
    minutes: VecDeque<(u64, Sample)>,
    sample: Sample,
    usual: Option<UsualRate>,
    /// The last sample spoke for a change. It takes two in a row.
    is_turning: bool,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    sent: u32,
    delivered: u32,
}

impl Rates {
    pub fn sent(&mut self, supplier: &str, now: Timestamp) {
        let watch = match self.suppliers.get_mut(supplier) {
            Some(watch) => watch,
            None => self.suppliers.entry(supplier.to_owned()).or_default(),
        };
        match watch.minutes.back_mut() {
            Some((start, sample)) if *start >= minute(now) => sample.sent += 1,
            _ => {
                watch.minutes.push_back((minute(now), Sample { sent: 1, delivered: 0 }));
                self.next_verdict.get_or_insert(verdict_at(minute(now)));
            }
        }
    }

    pub fn delivered(&mut self, supplier: &str, sent_at: Timestamp) {
        let Some(watch) = self.suppliers.get_mut(supplier) else { return };
        if let Some((_, it)) = watch.minutes.iter_mut().rfind(|it| it.0 == minute(sent_at)) {
            it.delivered = it.sent.min(it.delivered + 1);
        }
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        self.next_verdict
    }

    pub fn flush(&mut self, cx: &mut Context) -> Result<()> {
        if self.next_verdict.is_none_or(|at| cx.now() < at) {
            return Ok(());
        }
        for (supplier, watch) in &mut self.suppliers {
            watch.close_minutes(supplier, cx)?;
        }
        let oldest = self.suppliers.values().filter_map(|watch| watch.minutes.front());
        self.next_verdict = oldest.map(|(start, _)| verdict_at(*start)).min();
        Ok(())
    }
}

impl Watch {
    fn close_minutes(&mut self, supplier: &str, cx: &mut Context) -> Result<()> {
        while let Some(&(start, minute)) = self.minutes.front()
            && verdict_at(start) <= cx.now()
        {
            self.minutes.pop_front();
            self.sample.sent += minute.sent;
            self.sample.delivered += minute.delivered;
            if self.sample.sent < LEAST_SAMPLE {
                continue;
            }
            let mut usual = match self.usual {
                Some(usual) => usual,
                None => USUAL.get(cx, supplier.as_bytes())?.unwrap_or_default(),
            };
            let sample = std::mem::take(&mut self.sample);
            if self.judge(sample, &mut usual) {
                alert(supplier, sample, usual, cx);
            }
            if usual.weight >= LEAST_WEIGHT {
                USUAL.put(cx, supplier.as_bytes(), &usual, Some(cx.now() + KEPT))?;
            }
            self.usual = Some(usual);
        }
        Ok(())
    }

    /// Says whether the supplier has collapsed or recovered with this sample.
    fn judge(&mut self, sample: Sample, usual: &mut UsualRate) -> bool {
        let rate = sample.rate();
        let deviation = (usual.rate * (1.0 - usual.rate) / f64::from(sample.sent)).sqrt();
        let is_low = usual.weight >= LEAST_WEIGHT
            && rate < usual.rate * COLLAPSED_BELOW
            && rate < usual.rate - DEVIATIONS * deviation;
        let turns = if usual.is_collapsed { rate >= usual.rate * RECOVERED_FROM } else { is_low };
        // Bad times must not become the usual.
        if !is_low && !usual.is_collapsed {
            let weight = sample.sent.min(LEAST_WEIGHT);
            usual.weight = MOST_WEIGHT.min(usual.weight + weight);
            usual.rate += (rate - usual.rate) * f64::from(weight) / f64::from(usual.weight);
        }
        let has_turned = turns && self.is_turning;
        self.is_turning = turns && !has_turned;
        usual.is_collapsed ^= has_turned;
        has_turned
    }
}

impl Sample {
    fn rate(self) -> f64 {
        f64::from(self.delivered) / f64::from(self.sent)
    }
}

fn minute(time: Timestamp) -> u64 {
    time.0 - time.0 % MINUTE_MS
}

fn verdict_at(minute: u64) -> Timestamp {
    Timestamp(minute + MINUTE_MS) + PROMPT
}

fn alert(supplier: &str, sample: Sample, usual: UsualRate, cx: &mut Context) {
    let detail = format!(
        "{:.0}% of {} messages were delivered within {} minutes, against a usual {:.0}%",
        100.0 * sample.rate(),
        sample.sent,
        PROMPT.as_secs() / 60,
        100.0 * usual.rate,
    );
    let is_raised = usual.is_collapsed;
    let (subject, summary) = (supplier.to_owned(), format!("{detail}."));
    Alert { kind: "delivery_collapsed".into(), subject, is_raised, summary }.emit(cx);
    let kind = if is_raised { Kind::DeliveryCollapsed } else { Kind::DeliveryRecovered };
    let event = Event {
        time: cx.now().0,
        kind: kind.into(),
        direction: Direction::Mt.into(),
        supplier: supplier.to_owned(),
        detail,
        ..Event::default()
    };
    publish(cx, &event);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chance_alone_raises_no_alert_in_ten_thousand_of_the_smallest_samples() {
        let mut rng = fastrand::Rng::with_seed(7);
        for rate in [0.05, 0.3, 0.6, 0.95] {
            let (mut watch, mut usual) = (Watch::default(), UsualRate::default());
            for _ in 0..10_000 {
                let delivered = (0..LEAST_SAMPLE).filter(|_| rng.f64() < rate).count() as u32;
                assert!(!watch.judge(Sample { sent: LEAST_SAMPLE, delivered }, &mut usual));
            }
            assert!((usual.rate - rate).abs() < 0.02, "{usual:?}");
        }
    }
}
