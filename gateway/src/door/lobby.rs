//! Counts a listener's connections, those that have logged in apart from those that have not.
//!
//! A full lobby turns no newcomer away, as it may be a customer, who needs only a moment. It
//! closes the oldest connection of the address that has the most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The addresses that one party is taken to hold: an IPv4 address, or an IPv6 /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source(IpAddr);

impl Source {
    pub fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub admitted: usize,
    pub waiting: usize,
    pub waiting_per_source: usize,
}

/// Gets a value when its connection is admitted, and an error when it must close.
pub type Verdict = oneshot::Receiver<()>;

pub struct Lobby {
    capacity: Capacity,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each source's connections, by ticket.
    queues: BTreeMap<Source, BTreeMap<u64, oneshot::Sender<()>>>,
    /// Each queue's length and oldest ticket. The last is the next to lose a connection.
    ranks: BTreeSet<(usize, Reverse<u64>, Source)>,
    waiting: usize,
    admitted: usize,
    tickets: u64,
}

/// A connection, counted until this is dropped.
pub struct Place {
    lobby: Arc<Lobby>,
    source: Source,
    ticket: u64,
    is_admitted: bool,
}

impl Lobby {
    pub fn new(capacity: Capacity) -> Arc<Self> {
        Arc::new(Self { capacity, state: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>, source: Source) -> (Place, Verdict) {
        let (mut state, (sender, verdict)) = (self.state.lock(), oneshot::channel());
        state.tickets += 1;
        let ticket = state.tickets;
        state.add(source, ticket, sender, self.capacity);
        (Place { lobby: self.clone(), source, ticket, is_admitted: false }, verdict)
    }
}

impl State {
    fn add(&mut self, source: Source, ticket: u64, sender: oneshot::Sender<()>, most: Capacity) {
        self.edit(source, |queue| queue.insert(ticket, sender));
        if let Some(&(length, Reverse(oldest), source)) = self.ranks.last()
            && (length > most.waiting_per_source || self.waiting > most.waiting)
        {
            self.take(source, oldest);
        }
    }

    fn take(&mut self, source: Source, ticket: u64) -> Option<oneshot::Sender<()>> {
        self.edit(source, |queue| queue.remove(&ticket))
    }

    fn edit<R>(
        &mut self,
        source: Source,
        change: impl FnOnce(&mut BTreeMap<u64, oneshot::Sender<()>>) -> R,
    ) -> R {
        let rank = |queue: &BTreeMap<u64, _>| {
            queue.keys().next().map(|oldest| (queue.len(), Reverse(*oldest), source))
        };
        let mut queue = self.queues.remove(&source).unwrap_or_default();
        if let Some(rank) = rank(&queue) {
            self.ranks.remove(&rank);
            self.waiting -= queue.len();
        }
        let result = change(&mut queue);
        if let Some(rank) = rank(&queue) {
            self.ranks.insert(rank);
            self.waiting += queue.len();
            self.queues.insert(source, queue);
        }
        result
    }
}

impl Place {
    /// For when a proxy has said whose connection it is.
    pub fn move_to(&mut self, source: Source) {
        let mut state = self.lobby.state.lock();
        if let Some(sender) = state.take(self.source, self.ticket) {
            state.add(source, self.ticket, sender, self.lobby.capacity);
        }
        self.source = source;
    }

    /// Returns false if there is no room.
    pub fn admit(&mut self) -> bool {
        if self.is_admitted {
            return true;
        }
        let mut state = self.lobby.state.lock();
        self.is_admitted = state.admitted < self.lobby.capacity.admitted
            && state.take(self.source, self.ticket).is_some_and(|sender| sender.send(()).is_ok());
        state.admitted += usize::from(self.is_admitted);
        self.is_admitted
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.lobby.state.lock();
        match self.is_admitted {
            true => state.admitted -= 1,
            false => drop(state.take(self.source, self.ticket)),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    fn lobby() -> Arc<Lobby> {
        Lobby::new(Capacity { admitted: 1, waiting: 4, waiting_per_source: 3 })
    }

    fn source(host: u8) -> Source {
        Source::of([10, 0, 0, host].into())
    }

    /// The hosts connect in order. Returns the positions of the connections that stay open.
    fn survivors(hosts: &[u8]) -> Vec<usize> {
        let lobby = lobby();
        let mut all = Vec::from_iter(hosts.iter().map(|host| lobby.enter(source(*host))));
        Vec::from_iter(
            (0..all.len()).filter(|at| all[*at].1.try_recv() == Err(TryRecvError::Empty)),
        )
    }

    #[test]
    fn a_flood_pushes_out_only_its_own_oldest_connections() {
        assert_eq!(survivors(&[9, 9, 9, 9, 9]), [2, 3, 4]);
        assert_eq!(survivors(&[1, 9, 9, 9, 2, 9, 9, 9]), [0, 4, 6, 7]);
        assert_eq!(survivors(&[1, 2, 3, 4, 5, 6]), [2, 3, 4, 5]);
    }

    #[test]
    fn the_admitted_have_a_limit_of_their_own_and_are_never_pushed_out() {
        let lobby = lobby();
        let (mut first, mut verdict) = lobby.enter(source(1));
        assert!(first.admit() && first.admit());
        let mut flood = Vec::from_iter((0..10).map(|_| lobby.enter(source(1))));
        assert_eq!(verdict.try_recv(), Ok(()));
        assert!(!flood[9].0.admit());
        drop(first);
        assert!(!flood[0].0.admit() && flood[9].0.admit());
        drop(flood);
        let state = lobby.state.lock();
        assert_eq!([state.waiting, state.admitted, state.queues.len(), state.ranks.len()], [0; 4]);
    }

    #[test]
    fn connections_through_a_proxy_count_under_their_own_addresses() {
        let lobby = lobby();
        let mut all = [1, 9, 9, 9, 9, 9].map(|host| {
            let (mut place, verdict) = lobby.enter(source(100));
            place.move_to(source(host));
            (place, verdict)
        });
        assert!(all[0].0.admit());
    }
}
