//! Which of a route's suppliers gets a message, and which come next.

use catalogue::{Choice, Cost, Decision, Routing};
use proto::records::Id;

/// 2^64 over the golden ratio.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The suppliers' places in the route, in order of preference.
pub fn order(decision: &Decision, routing: &Routing, submitted: &[u8]) -> Order {
    let suppliers = &decision.route.suppliers;
    let mut order = Order::from_iter(0..suppliers.len());
    match &decision.route.choice {
        Choice::InOrder => {}
        Choice::ByWeight(weights) => order.sort_by_key(|at| weights[*at] == 0),
        Choice::Cheapest => order.sort_by_cached_key(|at| {
            let cost = cost(&suppliers[*at], decision, routing, submitted);
            (cost.is_none(), cost)
        }),
    }
    order
}

pub type Order = smallvec::SmallVec<[usize; 8]>;

/// Costs go by international numbers, which a national one becomes only by being rewritten.
pub fn cost(
    supplier: &str,
    decision: &Decision,
    routing: &Routing,
    submitted: &[u8],
) -> Option<Cost> {
    let is_national = sms::number::normalise(submitted).starts_with(b"0");
    let rewritten = decision.number.as_ref().filter(|_| is_national);
    routing.cost(supplier, rewritten.map_or(submitted, String::as_bytes))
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
