//! How long things took, in buckets that can be added up.

use std::time::Duration;

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
/// The upper bound of each bucket but the last, in microseconds.
#[rustfmt::skip]
const BOUNDS: [u64; 21] = [
    250, 500, MS, 2500, 5 * MS, 10 * MS, 25 * MS, 50 * MS, 100 * MS, 250 * MS, 500 * MS,
    SECOND, 2500 * MS, 5 * SECOND, 10 * SECOND, 30 * SECOND, 60 * SECOND,
    300 * SECOND, 900 * SECOND, 3600 * SECOND, 6 * 3600 * SECOND,
];

#[derive(Clone, PartialEq, prost::Message)]
pub struct Histogram {
    /// It ends at the last bucket that is in use.
    #[prost(uint64, repeated, tag = "1")]
    counts: Vec<u64>,
    /// In microseconds. A day's sum of long waits is too much for an integer.
    #[prost(double, tag = "2")]
    sum: f64,
    #[prost(uint64, tag = "3")]
    longest: u64,
}

impl Histogram {
    pub fn observe(&mut self, time: Duration) {
        let micros = time.as_micros().try_into().unwrap_or(u64::MAX);
        let bucket = BOUNDS.partition_point(|bound| *bound < micros);
        self.reach(bucket + 1);
        self.counts[bucket] += 1;
        self.sum += micros as f64;
        self.longest = self.longest.max(micros);
    }

    pub fn add(&mut self, other: &Self) {
        self.reach(other.counts.len());
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.sum += other.sum;
        self.longest = self.longest.max(other.longest);
    }

    fn reach(&mut self, buckets: usize) {
        if self.counts.len() < buckets {
            self.counts.resize(buckets, 0);
        }
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn sum_seconds(&self) -> f64 {
        seconds(self.sum)
    }

    /// Every bucket's upper bound in seconds, with its own count. The last bound is infinite.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        let bounds = BOUNDS.iter().map(|bound| seconds(*bound as f64)).chain([f64::INFINITY]);
        bounds.zip(self.counts.iter().copied().chain(std::iter::repeat(0)))
    }

    /// The seconds within which this share ended, taking a bucket's times to be evenly spread.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let (mut rank, mut lower) = (share * self.count() as f64, 0.0);
        for (upper, count) in self.buckets() {
            if count > 0 && rank <= count as f64 {
                let upper = upper.min(seconds(self.longest as f64));
                return Some(lower + (upper - lower) * rank / count as f64);
            }
            (rank, lower) = (rank - count as f64, upper);
        }
        None
    }
}

fn seconds(micros: f64) -> f64 {
    micros / SECOND as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_of_a_sum_are_those_of_all_times_and_never_above_the_longest() {
        let [mut quick, mut slow] = [(); 2].map(|()| Histogram::default());
        assert_eq!(quick.quantile(0.5), None);
        (1..=500).for_each(|ms| quick.observe(Duration::from_millis(ms)));
        (501..=800).for_each(|ms| slow.observe(Duration::from_millis(ms)));
        quick.add(&slow);
        let millis = |share| (quick.quantile(share).unwrap() * 1000.0).round();
        assert_eq!([0.25, 0.5, 0.95, 1.0].map(millis), [200.0, 400.0, 760.0, 800.0]);
        assert_eq!((quick.count(), quick.sum_seconds()), (800, 320.4));

        slow.observe(Duration::from_hours(48));
        assert_eq!(slow.quantile(1.0), Some(48.0 * 3600.0));
    }
}
