//! What can befall a node, and how the group then places tasks.

use std::collections::BTreeSet;

use super::log::Place;
use super::{Cluster, Flaw, Report, Step};
use crate::{Timestamp, Topology};

const SESSION_MS: u64 = 9000;
/// A session counts from the last heartbeat, which may be this long before the silence.
const HEARTBEAT_MS: u64 = 500;
/// How long a socket may act for a task that has gone silent: its tenure, and the time to close.
const LEASE_MS: u64 = 7500;

impl Cluster {
    /// Starts a node that is down. Within the session it gets its own tasks back.
    pub fn start(&mut self, node: usize, topology: Topology) {
        for stage in &topology.stages {
            self.log.provide(stage.topic.name, stage.topic.per_key.then_some(&stage.keys));
        }
        self.nodes[node].topology = Some(topology);
        self.nodes[node].run += 1;
        self.follow_health(node);
    }

    /// Drains the node's tasks and hands them over. [`Report::Stopped`] follows.
    pub fn stop(&mut self, node: usize) {
        self.nodes[node].is_stopping = true;
        self.wake_all(node);
        self.finish_stop(node);
    }

    pub fn crash(&mut self, node: usize) {
        let it = &mut self.nodes[node];
        it.workers.clear();
        (it.topology, it.is_frozen, it.is_cut_off, it.is_stopping) = (None, false, false, false);
        it.inbox.clear();
        self.follow_health(node);
    }

    /// The node's stages drop all that they hold, as when a commit is in doubt. Its sockets live on.
    pub fn interrupt(&mut self, node: usize) {
        self.nodes[node].workers.clear();
        // A task that is opened again does not know of the last one's sockets, so cannot recall them.
        if !self.has(Flaw::ForgetsLeases) {
            self.nodes[node].leased_until = Timestamp(self.now.0 + LEASE_MS);
            self.schedule(self.nodes[node].leased_until, Step::Join(node));
        }
        self.wake_all(node);
    }

    pub fn set_frozen(&mut self, node: usize, is_frozen: bool) {
        self.nodes[node].is_frozen = is_frozen;
        self.follow_health(node);
    }

    pub fn set_cut_off(&mut self, node: usize, is_cut_off: bool) {
        self.nodes[node].is_cut_off = is_cut_off;
        for (to, note) in std::mem::take(&mut self.nodes[node].inbox) {
            self.arrive(to, note);
        }
        self.follow_health(node);
    }

    fn follow_health(&mut self, node: usize) {
        if self.nodes[node].is_in_touch() {
            self.nodes[node].silent_since = None;
            // Until it hears from the group, it works on tasks that may have moved.
            self.wake_all(node);
            let at = Timestamp(self.now.0 + self.rng.u64(..HEARTBEAT_MS));
            self.schedule(at, Step::Join(node));
        } else if self.nodes[node].silent_since.is_none() {
            self.nodes[node].silent_since = Some(self.now);
            let at = Timestamp(self.now.0 + SESSION_MS - self.rng.u64(..=HEARTBEAT_MS));
            self.schedule(at, Step::Expel { node, silent_since: self.now });
        }
    }

    pub(super) fn join(&mut self, node: usize) {
        let it = &mut self.nodes[node];
        if it.is_in_touch() {
            it.is_member = true;
            it.workers.retain(|place, worker| worker.owns(&self.log.partitions[*place]));
            self.rebalance();
            self.wake_all(node);
            self.finish_stop(node);
        }
    }

    pub(super) fn expel(&mut self, node: usize, silent_since: Timestamp) {
        if self.nodes[node].silent_since == Some(silent_since) && self.nodes[node].is_member {
            self.reports.push(Report::Expelled { node });
            self.leave(node);
        }
    }

    pub(super) fn release(&mut self, node: usize, place: Place) {
        let partition = &mut self.log.partitions[place];
        partition.disown();
        self.reports.push(Report::Released { node, task: partition.id.to_string() });
        self.rebalance();
    }

    pub(super) fn finish_stop(&mut self, node: usize) {
        let it = &mut self.nodes[node];
        if it.is_stopping && it.workers.is_empty() {
            (it.topology, it.is_stopping) = (None, false);
            self.leave(node);
            self.reports.push(Report::Stopped { node });
        }
    }

    fn leave(&mut self, node: usize) {
        self.nodes[node].is_member = false;
        let owned = self.log.partitions.iter_mut().filter(|it| it.owner == Some(node));
        owned.for_each(|partition| partition.disown());
        self.rebalance();
    }

    /// Evens out each topic's tasks, moving only those that must move.
    pub(super) fn rebalance(&mut self) {
        let mut members: Vec<_> = (0..self.nodes.len()).collect();
        members.retain(|node| self.nodes[*node].is_member && !self.nodes[*node].is_stopping);
        let topics: BTreeSet<_> = self.log.partitions.iter().map(|it| it.id.topic).collect();
        for topic in topics {
            self.rng.shuffle(&mut members);
            while let Some((node, place)) = self.next_move(topic, &members) {
                let at = self.after_trip();
                self.schedule(at, Step::Work { node, place });
            }
        }
    }

    /// Assigns or revokes one task, and says whose it is.
    fn next_move(&mut self, topic: &str, members: &[usize]) -> Option<(usize, Place)> {
        let partitions = &mut self.log.partitions;
        let owned_by = |node: Option<usize>| -> Vec<Place> {
            let places = partitions.iter().enumerate();
            let owned = places.filter(|(_, it)| it.id.topic == topic && it.owner == node);
            owned.filter(|(_, it)| !it.is_revoked).map(|(place, _)| place).collect()
        };
        let shares: Vec<_> = members.iter().map(|node| (*node, owned_by(Some(*node)))).collect();
        let (poorest, least) = shares.iter().min_by_key(|(_, share)| share.len())?;
        if let Some(&place) = owned_by(None).first() {
            partitions[place].owner = Some(*poorest);
            return Some((*poorest, place));
        }
        let (richest, most) = shares.iter().max_by_key(|(_, share)| share.len())?;
        let place = *most.get(least.len() + 1)?;
        partitions[place].is_revoked = true;
        Some((*richest, place))
    }

    fn wake_all(&mut self, node: usize) {
        for place in 0..self.log.partitions.len() {
            let is_open = self.nodes[node].workers.contains_key(&place);
            if is_open || self.log.partitions[place].owner == Some(node) {
                let at = self.after_trip();
                self.schedule(at, Step::Work { node, place });
            }
        }
    }
}
