//! Counts of traffic, as the API tells them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use monitor::traffic::{self, FINAL_STATES};
use serde::{Deserialize, Serialize};
use stream::Histogram;
use utoipa::ToSchema;

/// All but `mos` and `unmatched_receipts` count messages to handsets.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficCounts)]
pub struct Counts {
    pub accepted: u64,
    pub accepted_parts: u64,
    pub sent: u64,
    pub sent_parts: u64,
    /// Tries that failed, and were to be repeated.
    pub delayed: u64,
    pub rerouted: u64,
    /// By final state. `sent` is final only at a supplier that gives no receipts.
    pub ended: BTreeMap<String, u64>,
    /// Those that ended neither delivered nor sent.
    pub failed: u64,
    /// `delivered / (delivered + failed)`
    pub delivery_rate: Option<f64>,
    pub mos: u64,
    pub unmatched_receipts: u64,
    /// From accepted until the supplier took every part.
    pub send_latency: Option<Latency>,
    /// From accepted until the supplier's final receipt.
    pub receipt_latency: Option<Latency>,
}

/// The mean is exact. The percentiles are estimated from buckets.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Latency {
    pub count: u64,
    pub mean_ms: u64,
    pub p50_ms: u64,
    pub p95_ms: u64,
    pub p99_ms: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TrafficError)]
pub struct Failure {
    pub cause: String,
    /// The peer's own, which may be empty. Null for the rare ones together.
    pub code: Option<String>,
    pub count: u64,
}

impl From<&traffic::Counts> for Counts {
    fn from(it: &traffic::Counts) -> Self {
        let ended = FINAL_STATES.map(|state| (web::word(state.as_str_name()), it.ended(state)));
        Self {
            accepted: it.accepted,
            accepted_parts: it.accepted_parts,
            sent: it.sent,
            sent_parts: it.sent_parts,
            delayed: it.delayed,
            rerouted: it.rerouted,
            ended: ended.into(),
            failed: it.failed(),
            delivery_rate: it.delivery_rate(),
            mos: it.mos,
            unmatched_receipts: it.unmatched_receipts,
            send_latency: Latency::of(&it.send_latency),
            receipt_latency: Latency::of(&it.receipt_latency),
        }
    }
}

impl Latency {
    fn of(times: &Histogram) -> Option<Self> {
        let (count, millis) = (times.count(), |seconds: f64| (seconds * 1000.0).round() as u64);
        let [p50_ms, p95_ms, p99_ms] = [0.5, 0.95, 0.99].map(|it| times.quantile(it).map(millis));
        let mean_ms = millis(times.sum_seconds() / count as f64);
        Some(Self { count, mean_ms, p50_ms: p50_ms?, p95_ms: p95_ms?, p99_ms: p99_ms? })
    }
}

impl Failure {
    /// Commonest first.
    pub(super) fn all_of(counts: &traffic::Counts) -> Vec<Self> {
        let mut all = Vec::from_iter(counts.failures.iter().map(|it| Self {
            cause: web::word(it.cause().as_str_name()),
            code: it.code.clone(),
            count: it.count,
        }));
        all.sort_by_key(|it| Reverse(it.count));
        all
    }
}
