//! Which of a route's suppliers gets a message, and which come next.

use std::cmp::Ordering;

use catalogue::Choice;
use money::Exchange;
use proto::records::Id;

use crate::offers::Offer;

/// 2^64 over the golden ratio.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The places in the route of the suppliers that are not left out, in order of preference.
pub fn order(choice: &Choice, offers: &[Offer], exchange: &Exchange) -> Order {
    let mut order = Order::from_iter((0..offers.len()).filter(|at| offers[*at].bar.is_none()));
    match choice {
        Choice::InOrder => {}
        Choice::ByWeight(weights) => order.sort_by_key(|at| weights[*at] == 0),
        Choice::Cheapest => order.sort_by(|a, b| by_cost(*a, *b, offers, exchange)),
    }
    order
}

pub type Order = smallvec::SmallVec<[usize; 8]>;

/// Costs that cannot be compared keep the order in which the route first has their currencies.
fn by_cost(a: usize, b: usize, offers: &[Offer], exchange: &Exchange) -> Ordering {
    let (a, b) = match (offers[a].cost, offers[b].cost) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => return a.is_none().cmp(&b.is_none()),
    };
    let first_like = |currency| {
        let mut costs = offers.iter().filter_map(|offer| offer.cost);
        costs.position(|cost| exchange.can_compare(cost.currency, currency))
    };
    exchange.compare(a, b).unwrap_or_else(|| first_like(a.currency).cmp(&first_like(b.currency)))
}

/// The order in which one message tries the suppliers. Weights draw every place and not only the
/// first, so a queue that leaves a supplier is shared out as new messages are.
pub fn turns(choice: &Choice, order: &[usize], id: Id) -> Order {
    let mut turns = Order::from_slice(order);
    let Choice::ByWeight(weights) = choice else { return turns };
    // Ids count up, and these multiples of them fill the range evenly, whatever their step.
    let mut point = id.low.wrapping_mul(GOLDEN);
    for place in 0..turns.len() {
        let open = &mut turns[place..];
        let Some((at, rest)) = share_at(point, open.iter().map(|it| weights[*it])) else { break };
        open[..=at].rotate_right(1);
        point = rest;
    }
    turns
}

/// `admits` is asked about each supplier at most once, and about none after it has said yes.
pub fn pick(turns: &[usize], admits: impl Fn(usize) -> bool) -> usize {
    let admitted = turns.iter().find(|supplier| turns.len() == 1 || admits(**supplier));
    *admitted.unwrap_or(&turns[0])
}

/// Lays the weights end to end over the range of a `u64`. Returns the one that `point` falls in,
/// and where in it, which is as evenly spread and so can choose among the others.
fn share_at(point: u64, weights: impl Iterator<Item = u32> + Clone) -> Option<(usize, u64)> {
    let mut offset = u128::from(point) * weights.clone().map(u128::from).sum::<u128>();
    for (at, weight) in weights.map(u128::from).enumerate() {
        match offset.checked_sub(weight << 64) {
            Some(beyond) => offset = beyond,
            None => return Some((at, (offset / weight) as u64)),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(weights: &[u32], step: u64, down: &[usize]) -> Vec<i64> {
        let (choice, order) = (Choice::ByWeight(weights.into()), Vec::from_iter(0..weights.len()));
        let mut counts = vec![0; weights.len()];
        for message in 0..10_000 {
            let id = Id { high: 0, low: (u64::MAX - 999).wrapping_add(message * step) };
            counts[pick(&turns(&choice, &order, id), |it| !down.contains(&it))] += 1;
        }
        counts
    }

    #[track_caller]
    fn assert_close(counts: Vec<i64>, expected: &[i64]) {
        assert!(counts.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 10), "{counts:?}");
    }

    #[test]
    fn shares_are_exact_however_many_parts_each_message_has() {
        for parts in 1..=10 {
            assert_close(shares(&[1, 1], parts, &[]), &[5000, 5000]);
            assert_close(shares(&[70, 29, 1], parts, &[]), &[7000, 2900, 100]);
        }
    }

    #[test]
    fn the_share_of_a_supplier_that_is_down_is_split_by_the_other_weights() {
        assert_close(shares(&[6, 3, 1], 1, &[0]), &[0, 7500, 2500]);
    }

    #[test]
    fn a_supplier_without_a_weight_only_stands_by() {
        assert_eq!(shares(&[0, 3, 1], 1, &[1]), [0, 0, 10_000]);
        assert_eq!(shares(&[3, 0, 1], 1, &[0, 2]), [0, 10_000, 0]);
        assert_close(shares(&[3, 0, 1], 1, &[0, 1, 2]), &[7500, 0, 2500]);
    }
}
