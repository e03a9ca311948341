//! How much each account has waiting, summed over all tasks and nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
pub enum Load {
    /// A customer's long messages that still lack parts.
    OpenGroups = 0,
    /// Messages in suppliers' queues.
    Backlog = 1,
    /// A supplier's long MOs that still lack parts.
    OpenMoGroups = 2,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct News {
    #[prost(enumeration = "Load", tag = "1")]
    load: i32,
    #[prost(string, tag = "2")]
    account: String,
    #[prost(uint64, tag = "3")]
    count: u64,
}

/// One load of one account. Reading it takes no lock.
#[derive(Default)]
pub struct Gauge {
    here: AtomicU64,
    elsewhere: AtomicU64,
}

impl Gauge {
    pub fn total(&self) -> u64 {
        self.here.load(Relaxed).saturating_add(self.elsewhere.load(Relaxed))
    }
}

#[derive(Default)]
pub struct Loads {
    gauges: Mutex<BTreeMap<(Load, String), Arc<Gauge>>>,
}

impl Loads {
    pub fn gauge(&self, load: Load, account: &str) -> Arc<Gauge> {
        self.gauges.lock().entry((load, account.into())).or_default().clone()
    }

    pub fn meter(self: &Arc<Self>, load: Load) -> Meter {
        Meter { loads: self.clone(), load, shares: HashMap::default() }
    }

    pub(crate) fn news(&self) -> Vec<News> {
        let news = |((load, account), gauge): (&(Load, String), &Arc<Gauge>)| {
            let count = gauge.here.load(Relaxed);
            (count > 0).then(|| News { load: (*load).into(), account: account.clone(), count })
        };
        self.gauges.lock().iter().filter_map(news).collect()
    }

    pub(crate) fn hear<'a>(&self, news: impl Iterator<Item = &'a News>) {
        let mut totals = BTreeMap::<_, u64>::new();
        for it in news {
            let total = totals.entry((it.load(), it.account.clone())).or_default();
            *total = total.saturating_add(it.count);
        }
        let mut gauges = self.gauges.lock();
        for key in totals.keys() {
            gauges.entry(key.clone()).or_default();
        }
        gauges.retain(|key, gauge| {
            gauge.elsewhere.store(totals.get(key).copied().unwrap_or(0), Relaxed);
            gauge.total() > 0 || Arc::strong_count(gauge) > 1
        });
    }
}

/// One task's share of a load. It is taken back when the task closes.
pub struct Meter {
    loads: Arc<Loads>,
    load: Load,
    shares: HashMap<String, (Arc<Gauge>, u64)>,
}

impl Meter {
    pub fn set(&mut self, account: &str, count: u64) {
        if let Some((gauge, share)) = self.shares.get_mut(account) {
            gauge.here.fetch_add(count.wrapping_sub(std::mem::replace(share, count)), Relaxed);
        } else if count > 0 {
            let gauge = self.loads.gauge(self.load, account);
            gauge.here.fetch_add(count, Relaxed);
            self.shares.insert(account.into(), (gauge, count));
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        for (gauge, share) in self.shares.values() {
            gauge.here.fetch_sub(*share, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_is_the_sum_of_open_tasks_and_other_nodes() {
        let [here, there] = [(); 2].map(|()| Arc::new(Loads::default()));
        let gauge = here.gauge(Load::Backlog, "acme");
        let [mut first, mut second] = [(); 2].map(|()| here.meter(Load::Backlog));
        let mut remote = there.meter(Load::Backlog);
        first.set("acme", 5);
        first.set("acme", 3);
        second.set("acme", 10);
        remote.set("acme", 100);
        here.hear(there.news().iter());
        assert_eq!(gauge.total(), 113);
        assert_eq!(here.gauge(Load::OpenGroups, "acme").total(), 0);

        drop((second, remote));
        here.hear(there.news().iter());
        assert_eq!(gauge.total(), 3);
    }
}
