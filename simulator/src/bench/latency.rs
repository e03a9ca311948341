//! Percentiles in fixed memory.

use std::mem;

use serde::Serialize;

/// Each doubling has 2^6 buckets, so a figure is within 2% of the truth.
const PRECISION_BITS: u32 = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Latency {
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

/// The time from submit to one step of a part's way, lap by lap and over the run.
pub struct Stopwatch {
    lap: Histogram,
    earlier: Histogram,
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { lap: Histogram::new(), earlier: Histogram::new() }
    }

    pub fn record(&mut self, micros: u64) {
        self.lap.record(micros);
    }

    /// Ends a lap, and returns its figures.
    pub fn lap(&mut self) -> Latency {
        let latency = self.lap.summary();
        self.lap.empty_into(&mut self.earlier);
        latency
    }

    pub fn finish(&mut self) -> Latency {
        self.lap();
        self.earlier.summary()
    }
}

struct Histogram {
    buckets: Vec<u64>,
    max_us: u64,
}

impl Histogram {
    fn new() -> Self {
        Self { buckets: vec![0; 64 << PRECISION_BITS], max_us: 0 }
    }

    fn record(&mut self, micros: u64) {
        let shift = (micros | 1).ilog2().saturating_sub(PRECISION_BITS);
        self.buckets[((u64::from(shift) << PRECISION_BITS) + (micros >> shift)) as usize] += 1;
        self.max_us = self.max_us.max(micros);
    }

    /// Moves all that it holds to another.
    fn empty_into(&mut self, other: &mut Self) {
        for (own, others) in self.buckets.iter_mut().zip(&mut other.buckets) {
            *others += mem::take(own);
        }
        other.max_us = other.max_us.max(mem::take(&mut self.max_us));
    }

    fn summary(&self) -> Latency {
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
    fn a_lap_has_only_its_own_times_and_the_run_has_all() {
        let mut stopwatch = Stopwatch::new();
        let laps = [50, 10].map(|micros| {
            stopwatch.record(micros);
            stopwatch.lap().max_ms
        });
        stopwatch.record(20);
        assert_eq!(laps, [0.05, 0.01]);
        assert_eq!(stopwatch.finish(), Latency { p50_ms: 0.02, p99_ms: 0.05, max_ms: 0.05 });
    }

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
