//! The way of records and notes between sockets, tasks and the log.

use std::time::Duration;

use bytes::Bytes;

use super::log::{Entry, Place};
use super::{Cluster, Flaw, Report, Step};
use crate::port::Storing;
use crate::topic::Target;
use crate::{Address, Outgoing, Reach, Signal, Timestamp, Topic};

/// How long a node waits for the log before it says "try later".
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

impl Cluster {
    /// Does what a socket asks for, as its [`Port`](crate::Port) would.
    pub fn send(&mut self, socket: Address, outgoing: &mut Outgoing) {
        let node = socket.node as usize;
        outgoing.posts.drain(..).for_each(|(to, note)| self.post(node, to, note));
        outgoing.tells.drain(..).for_each(|(to, reach, note)| self.tell(node, &to, reach, note));
        if !outgoing.stores.is_empty() {
            self.store(socket, std::mem::take(&mut outgoing.stores));
        }
    }

    fn store(&mut self, socket: Address, stores: Vec<Storing>) {
        let (node, run) = (socket.node as usize, self.nodes[socket.node as usize].run);
        let at = self.after_sending(node);
        let is_refused = self.chance(self.settings.refused_stores);
        let early = match is_refused {
            true => Some(Signal::Refused(tickets(&stores))),
            false => self.has(Flaw::AnswersBeforeStoring).then(|| Signal::Stored(tickets(&stores))),
        };
        if !is_refused || self.rng.bool() {
            let socket = early.is_none().then_some(socket);
            self.schedule(at, Step::Append { node, run, stores, socket });
        }
        if let Some(signal) = early {
            self.schedule(self.now, Step::Answer(socket, signal));
        }
    }

    pub(super) fn append(
        &mut self,
        node: usize,
        run: u64,
        stores: Vec<Storing>,
        socket: Option<Address>,
    ) {
        let (tickets, is_cut_off) = (tickets(&stores), self.nodes[node].is_cut_off);
        let has_died = self.nodes[node].run != run || self.nodes[node].topology.is_none();
        if !is_cut_off && (!has_died || self.rng.bool()) {
            stores
                .into_iter()
                .for_each(|store| self.emit(&store.target, store.record.into_bytes()));
        }
        let Some(socket) = socket else { return };
        let (at, signal) = match is_cut_off {
            true => (self.now + STORE_TIMEOUT, Signal::Refused(tickets)),
            false => (self.after_trip(), Signal::Stored(tickets)),
        };
        self.schedule(at, Step::Answer(socket, signal));
    }

    pub(super) fn emit(&mut self, to: &Target, record: Bytes) {
        let place = self.place_for(to);
        self.write(place, record, false);
    }

    /// Gives a key that is new since the start its task.
    pub fn provide<R>(&mut self, topic: &Topic<R>, key: &[u8]) {
        self.place_for(&topic.target(key));
    }

    fn place_for(&mut self, target: &Target) -> Place {
        self.log.find(target).unwrap_or_else(|| {
            let place = self.log.add_for(target);
            self.rebalance();
            place
        })
    }

    pub(super) fn write(&mut self, place: Place, value: Bytes, is_note: bool) {
        let (written_at, fetched_at) = (self.now, self.after_trip());
        let partition = &mut self.log.partitions[place];
        partition.entries.push(Entry { value, is_note, written_at, fetched_at });
        if let Some(node) = partition.owner {
            self.schedule(fetched_at, Step::Work { node, place });
        }
    }

    fn tell(&mut self, node: usize, target: &Target, reach: Reach, note: Bytes) {
        let Some(place) = self.log.find(target) else { return };
        if self.nodes[node].workers.contains_key(&place) {
            self.hand(node, place, note);
        } else if reach == Reach::Cluster {
            self.relay(node, Step::Tell(place, note));
        }
    }

    pub(super) fn post(&mut self, node: usize, to: Address, note: Bytes) {
        match to.node == node as u64 {
            true => self.deliver(to, note),
            false => self.relay(node, Step::Post(to, note)),
        }
    }

    /// Sends a note by way of the log.
    fn relay(&mut self, node: usize, step: Step) {
        if self.nodes[node].is_cut_off || self.chance(self.settings.lost_notes) {
            return self.reports.push(Report::NoteLost);
        }
        let at = self.after_sending(node);
        self.schedule(at, step);
    }

    /// A note from another node has reached the inbox.
    pub(super) fn arrive(&mut self, to: Address, note: Bytes) {
        let node = &mut self.nodes[to.node as usize];
        if node.is_cut_off { node.inbox.push((to, note)) } else { self.deliver(to, note) }
    }

    fn deliver(&mut self, to: Address, note: Bytes) {
        let node = to.node as usize;
        match self.nodes[node].workers.iter().find(|(_, worker)| worker.address() == to) {
            Some((&place, _)) => self.hand(node, place, note),
            None => self.reports.push(Report::Signal(to, Signal::Note(note))),
        }
    }

    fn after_sending(&mut self, node: usize) -> Timestamp {
        let at = self.after_trip().max(self.nodes[node].sent_until);
        self.nodes[node].sent_until = at;
        at
    }
}

fn tickets(stores: &[Storing]) -> Vec<u64> {
    stores.iter().map(|store| store.ticket).collect()
}
