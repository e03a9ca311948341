//! Bounds the bytes of the requests under way, so that no customer can take another's room.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// A connection has one request under way, so the limit on connections bounds those this small.
const FREE: usize = 8 << 10;
const PER_CUSTOMER: usize = 32 << 20;
const PER_NODE: usize = 4 * PER_CUSTOMER;

#[derive(Default)]
pub struct Budget(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    by_customer: BTreeMap<String, usize>,
    in_all: usize,
}

/// Bytes that are counted until this is dropped.
pub struct Share(Option<(Arc<Budget>, String, usize)>);

impl Budget {
    pub fn take(self: &Arc<Self>, customer: &str, bytes: usize) -> Option<Share> {
        if bytes <= FREE {
            return Some(Share(None));
        }
        let mut taken = self.0.lock();
        let own = taken.by_customer.get(customer).unwrap_or(&0) + bytes;
        if own > PER_CUSTOMER || taken.in_all + bytes > PER_NODE {
            return None;
        }
        taken.in_all += bytes;
        taken.by_customer.insert(customer.into(), own);
        Some(Share(Some((self.clone(), customer.into(), bytes))))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let Some((budget, customer, bytes)) = self.0.take() else { return };
        let mut taken = budget.0.lock();
        taken.in_all -= bytes;
        if let Some(own) = taken.by_customer.remove(&customer).filter(|own| *own > bytes) {
            taken.by_customer.insert(customer, own - bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_customer_that_fills_its_share_leaves_room_for_others_and_for_small_requests() {
        let budget = Arc::<Budget>::default();
        let full = ["a", "b", "c"].map(|name| budget.take(name, PER_CUSTOMER).unwrap());
        assert!(budget.take("a", FREE + 1).is_none());
        let halves = ["d"; 2].map(|name| budget.take(name, PER_CUSTOMER / 2).unwrap());
        assert!(budget.take("e", FREE + 1).is_none());
        assert!(budget.take("a", FREE).is_some());
        drop((full, halves));
        let taken = budget.0.lock();
        assert_eq!((taken.in_all, taken.by_customer.len()), (0, 0));
    }
}
