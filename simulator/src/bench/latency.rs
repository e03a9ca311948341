//! Percentiles in fixed memory.

use serde::Serialize;

/// Each doubling has 2^6 buckets, so a figure is within 2% of the truth.
const PRECISION_BITS: u32 = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Latency {
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

pub struct Histogram {
    buckets: Vec<u64>,
    max_us: u64,
}

impl Histogram {
    pub fn new() -> Self {
        Self { buckets: vec![0; 64 << PRECISION_BITS], max_us: 0 }
    }

    pub fn record(&mut self, micros: u64) {
        let shift = (micros | 1).ilog2().saturating_sub(PRECISION_BITS);
        self.buckets[((u64::from(shift) << PRECISION_BITS) + (micros >> shift)) as usize] += 1;
        self.max_us = self.max_us.max(micros);
    }

    pub fn summary(&self) -> Latency {
        let [p50_ms, p99_ms, max_ms] =
            [self.percentile(50), self.percentile(99), self.max_us].map(|us| us as f64 / 1e3);
        Latency { p50_ms, p99_ms, max_ms }
    }

    /// The top of the bucket that holds this percentile.
    fn percentile(&self, percent: u64) -> u64 {
        let rank = (self.buckets.iter().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let below = self.buckets.iter().take_while(|&&count| {
            seen += count;
            seen < rank
        });
        let bucket = below.count() as u64;
        let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
        (((bucket - (shift << PRECISION_BITS) + 1) << shift) - 1).min(self.max_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_two_percent_at_any_scale() {
        assert_eq!(Histogram::new().summary(), Latency::default());
        for step in [1, 37, 100_000] {
            let mut histogram = Histogram::new();
            (1..=1000).for_each(|n| histogram.record(n * step));
            for percent in [5, 50, 99] {
                let (exact, found) = (percent * 10 * step, histogram.percentile(percent));
                assert!((exact..=exact + exact / 50).contains(&found), "{found} for {exact}");
            }
        }
    }
}
