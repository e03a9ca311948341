//! Counts each account's open groups, for the gateway to refuse by and as a bound of our own.
//!
//! A count is stored once for each commit that changes it, so a restart need not read the groups.

use std::collections::BTreeMap;
use std::sync::Arc;

use proto::events::Direction;
use stream::{Context, Result, Table};
use view::{Gauge, Load, Meter, View};

/// By account: its direction, then its name.
const COUNTS: Table<u64> = Table::new(0x10);

/// A supplier cannot be refused, as it might not send the part again.
pub const MOST_MO_GROUPS: u64 = 100_000;
/// The gateway hears of a count late, and lets later parts through. So a customer's groups are cut
/// short only at twice its limit and this many more.
pub const SLACK: u64 = 4096;

pub struct Census {
    view: View,
    /// Those with groups open, or with a row to remove.
    accounts: BTreeMap<Box<[u8]>, Count>,
    is_changed: bool,
    customers: Meter,
    suppliers: Meter,
}

struct Count {
    open: u64,
    /// Which is also this task's share of the gauge.
    stored: u64,
    gauge: Arc<Gauge>,
}

impl Census {
    pub fn new(view: View) -> Self {
        let [customers, suppliers] =
            [Load::OpenGroups, Load::OpenMoGroups].map(|load| view.loads.meter(load));
        Self { view, accounts: BTreeMap::new(), is_changed: false, customers, suppliers }
    }

    pub fn open(&mut self, cx: &mut Context) -> Result<()> {
        for (account, open) in COUNTS.all(cx)? {
            self.count(&account, 0, open as usize);
        }
        self.flush(cx)
    }

    /// One of the account's references had `before` groups, and now has `after`.
    pub fn count(&mut self, account: &[u8], before: usize, after: usize) {
        if before == after {
            return;
        }
        self.is_changed = true;
        if let Some(count) = self.accounts.get_mut(account) {
            count.open = (count.open + after as u64).saturating_sub(before as u64);
        } else {
            let (load, name) = describe(account);
            let (open, gauge) = (after.saturating_sub(before), self.view.loads.gauge(load, name));
            self.accounts.insert(account.into(), Count { open: open as u64, stored: 0, gauge });
        }
    }

    /// Whether the account may open no more groups.
    pub fn is_overfull(&self, account: &[u8]) -> bool {
        let total = match self.accounts.get(account) {
            Some(count) => (count.gauge.total() + count.open).saturating_sub(count.stored),
            None => 0,
        };
        total >= SLACK
            && match describe(account) {
                (Load::OpenMoGroups, _) => total >= MOST_MO_GROUPS,
                (_, name) => self.view.catalogue.load().customer(name).is_some_and(|customer| {
                    total >= 2 * u64::from(customer.max_open_groups) + SLACK
                }),
            }
    }

    pub fn flush(&mut self, cx: &mut Context) -> Result<()> {
        if !std::mem::take(&mut self.is_changed) {
            return Ok(());
        }
        for (account, count) in self.accounts.iter_mut().filter(|(_, it)| it.open != it.stored) {
            match count.open {
                0 => drop(COUNTS.take(cx, account)?),
                open => COUNTS.put(cx, account, &open, None)?,
            }
            count.stored = count.open;
            match describe(account) {
                (Load::OpenMoGroups, name) => self.suppliers.set(name, count.open),
                (_, name) => self.customers.set(name, count.open),
            }
        }
        self.accounts.retain(|_, count| count.open > 0);
        Ok(())
    }
}

fn describe(account: &[u8]) -> (Load, &str) {
    let is_mo = account[0] == Direction::Mo as u8;
    let name = str::from_utf8(&account[1..]).unwrap_or_default();
    (if is_mo { Load::OpenMoGroups } else { Load::OpenGroups }, name)
}
