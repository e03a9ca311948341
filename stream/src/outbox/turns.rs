//! Whose turn it is: urgent lanes first, and equal cost for each member of a lane.

use std::collections::VecDeque;

/// While both have work, a lane gets this much for each unit that the lanes below it get together.
const PRECEDENCE: i64 = 9;

pub(super) struct Turns<K> {
    lanes: Vec<Lane<K>>,
    /// The lane of the member that `next` gave.
    current: usize,
}

struct Lane<K> {
    /// Next first, each with the rounds that it must sit out for the cost of its last turn.
    members: VecDeque<(K, u32)>,
    /// The cost that it has had beyond its share, while lower lanes waited.
    lead: i64,
}

impl<K> Default for Turns<K> {
    fn default() -> Self {
        Self { lanes: Vec::new(), current: 0 }
    }
}

impl<K> Turns<K> {
    pub fn join(&mut self, lane: u8, member: K) {
        while self.lanes.len() <= lane.into() {
            self.lanes.push(Lane { members: VecDeque::new(), lead: 0 });
        }
        self.lanes[usize::from(lane)].members.push_back((member, 0));
    }

    /// It stays the next until it is charged or leaves.
    pub fn next(&mut self) -> Option<&K> {
        let last = self.lowest()?;
        let may_go = |lane: &Lane<K>| !lane.members.is_empty() && lane.lead < PRECEDENCE;
        self.current = self.lanes[..last].iter().position(may_go).unwrap_or(last);
        let members = &mut self.lanes[self.current].members;
        while let Some((_, rounds @ 1..)) = members.front_mut() {
            *rounds -= 1;
            members.rotate_left(1);
        }
        members.front().map(|(member, _)| member)
    }

    /// The next member has had its turn.
    pub fn charge(&mut self, cost: u32) {
        let is_contested = self.lowest() > Some(self.current);
        let (above, rest) = self.lanes.split_at_mut(self.current);
        for lane in above {
            let repaid = lane.lead - PRECEDENCE * i64::from(cost);
            lane.lead = if lane.members.is_empty() { 0 } else { repaid };
        }
        let Some(lane) = rest.first_mut() else { return };
        lane.lead = if is_contested { lane.lead + i64::from(cost) } else { 0 };
        if let Some((member, _)) = lane.members.pop_front() {
            lane.members.push_back((member, cost.saturating_sub(1)));
        }
    }

    /// The next member has nothing to offer.
    pub fn leave(&mut self) -> Option<K> {
        self.lanes.get_mut(self.current)?.members.pop_front().map(|(member, _)| member)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K) -> bool) {
        self.lanes.iter_mut().for_each(|lane| lane.members.retain(|(member, _)| keep(member)));
    }

    fn lowest(&self) -> Option<usize> {
        self.lanes.iter().rposition(|lane| !lane.members.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cost that each member has had, when each always has items of the cost given.
    fn shares<const N: usize>(members: [(u8, u32); N], total: u32) -> [u32; N] {
        let (mut turns, mut shares) = (Turns::default(), [0; N]);
        members.iter().enumerate().for_each(|(index, (lane, _))| turns.join(*lane, index));
        while shares.iter().sum::<u32>() < total {
            let index = *turns.next().unwrap();
            shares[index] += members[index].1;
            turns.charge(members[index].1);
        }
        shares
    }

    #[test]
    fn a_lane_is_shared_by_cost() {
        assert_eq!(shares([(1, 10), (1, 1), (1, 5)], 300), [100, 100, 100]);
    }

    #[test]
    fn each_busy_lane_leaves_a_tenth_to_those_below() {
        assert_eq!(shares([(2, 1), (0, 1)], 1000), [100, 900]);
        assert_eq!(shares([(0, 1), (1, 1), (2, 1)], 1000), [900, 90, 10]);
        assert_eq!(shares([(0, 3), (2, 20)], 1000), [900, 100]);
    }
}
