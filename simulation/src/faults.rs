//! What goes wrong, how it comes right again, and how many repeats each fault excuses.

use std::ops::Range;

use catalogue::Catalogue;
use fastrand::Rng;
use proto::topics::OUTBOUND;

use crate::host::{CLOSE_TIMEOUT_MS, Phase};
use crate::net::Pipe;
use crate::plan::{CUSTOMERS, SUPPLIERS};
use crate::scene::{Account, Ailment, Ms, Scene};
use crate::world::World;

/// How long a link that wakes from a freeze may take to close its connections.
const THAW_MS: Ms = 1500 + CLOSE_TIMEOUT_MS;
/// Within a link's tenure, about its end, past the session, and past an outbox's wait for a taker.
const OUTAGES_MS: [Range<Ms>; 4] = [50..1500, 5000..9500, 9000..11_000, 12_000..16_000];
/// Outlasts every wait for parts, receipts and repeats that is not set in hours.
const LONG_OUTAGE_MS: Ms = 300_000;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Stop(usize),
    /// Stops this node, and each later one once the last is back.
    RollingRestart(usize),
    Unbind(Account),
    Reconfigure,
    /// The supplier drops its binds, and takes no connection for a while.
    Die(Account),
    /// The supplier stays bound, but for a while takes nothing and seldom answers.
    Fail(Account),
    Crash(usize),
    /// A commit is in doubt, so the node's stages start again.
    Interrupt(usize),
    Freeze(usize),
    CutOff(usize),
    DropConnection,
    // What follows from the above.
    Start(usize),
    Thaw(usize),
    Reconnect(usize),
    Reload(usize),
    Recover(Account),
}

impl Fault {
    pub fn draw(is_calm: bool, nodes: usize, rng: &mut Rng) -> Self {
        let node = rng.usize(..nodes);
        match rng.u8(..if is_calm { 5 } else { 16 }) {
            0 | 1 => Self::Stop(node),
            2 => Self::RollingRestart(0),
            3 => Self::Unbind(Account::Customer(rng.usize(..CUSTOMERS))),
            4 => Self::Unbind(Account::Supplier(rng.usize(..SUPPLIERS))),
            5..=7 => Self::Crash(node),
            8 => Self::Interrupt(node),
            9 | 10 => Self::Freeze(node),
            11 | 12 => Self::CutOff(node),
            _ => Self::DropConnection,
        }
    }
}

impl Scene {
    fn drop_connection(&mut self, pipe: usize) {
        let account = self.pipes[pipe].account;
        self.ledger.excuse(account, self.plan.limits(account).window);
        self.reset(pipe);
    }
}

impl World {
    /// A fault that does not fit the node's state is passed over.
    pub fn strike(&mut self, fault: Fault) {
        let Self { hosts, cluster, scene, .. } = self;
        let is_well = |node: usize| hosts[node].is_well();
        let fits = match fault {
            Fault::Stop(node) | Fault::RollingRestart(node) => is_well(node),
            Fault::Interrupt(node) | Fault::Freeze(node) | Fault::CutOff(node) => is_well(node),
            Fault::Crash(node) => hosts[node].phase != Phase::Down,
            Fault::Thaw(node) => hosts[node].is_frozen,
            Fault::Reconnect(node) => hosts[node].is_cut_off,
            Fault::Die(it) | Fault::Fail(it) => !scene.ailments.contains_key(&it),
            _ => true,
        };
        if !fits {
            return;
        }
        trace!(scene, "FAULT {fault:?}");
        let outage = scene.rng.choice(OUTAGES_MS).expect("there are some");
        let outage = scene.rng.u64(outage);
        match fault {
            Fault::Stop(node) => hosts[node].close(true, cluster, scene),
            Fault::RollingRestart(node) => {
                hosts[node].close(true, cluster, scene);
                self.rolling = Some(node);
            }
            Fault::Start(node) => {
                hosts[node].start(cluster, scene);
                if self.rolling.take_if(|it| *it == node).is_some() && node + 1 < hosts.len() {
                    self.soon(Fault::RollingRestart(node + 1));
                }
            }
            Fault::Unbind(account) => self.unbind(account),
            Fault::Die(supplier) => {
                scene.ailments.insert(supplier, Ailment::Dead);
                let is_its = |it: &Pipe| it.account == supplier && it.is_open();
                for pipe in 0..scene.pipes.len() {
                    if is_its(&scene.pipes[pipe]) {
                        scene.drop_connection(pipe);
                    }
                }
                self.after(outage, Fault::Recover(supplier));
            }
            Fault::Fail(supplier) => {
                scene.ailments.insert(supplier, Ailment::Failing);
                self.after(outage, Fault::Recover(supplier));
            }
            Fault::Recover(supplier) => _ = scene.ailments.remove(&supplier),
            Fault::Reconfigure => (0..hosts.len()).for_each(|node| self.soon(Fault::Reload(node))),
            Fault::Reload(node) => {
                let catalogue = Catalogue::parse(&scene.plan.configuration(true));
                let (catalogue, current) =
                    (catalogue.expect("a plan's configuration loads"), &hosts[node].view.catalogue);
                current.replace(catalogue.after(&current.load()));
                if hosts[node].phase == Phase::Serving {
                    hosts[node].serve(cluster, scene);
                }
            }
            Fault::Crash(node) => {
                self.excuse_loss_of(node);
                self.hosts[node].crash(&mut self.cluster, &mut self.scene);
                // With no node left running, a long wait takes few steps.
                let is_long = self.hosts.len() == 1 && self.scene.rng.bool();
                self.after(if is_long { LONG_OUTAGE_MS } else { outage }, Fault::Start(node));
            }
            Fault::Interrupt(node) => {
                self.excuse_loss_of(node);
                self.cluster.interrupt(node);
            }
            Fault::Freeze(node) | Fault::Thaw(node) => {
                let is_frozen = matches!(fault, Fault::Freeze(_));
                hosts[node].is_frozen = is_frozen;
                cluster.set_frozen(node, is_frozen);
                hosts[node].wake(scene);
                if is_frozen {
                    let own = scene.pipes.iter_mut().filter(|it| it.socket.node == node as u64);
                    own.for_each(|pipe| pipe.frozen_until = scene.now + outage + THAW_MS);
                    self.excuse_loss_of(node);
                    self.after(outage, Fault::Thaw(node));
                }
            }
            Fault::CutOff(node) | Fault::Reconnect(node) => {
                let is_cut_off = matches!(fault, Fault::CutOff(_));
                hosts[node].is_cut_off = is_cut_off;
                cluster.set_cut_off(node, is_cut_off);
                if is_cut_off {
                    self.excuse_loss_of(node);
                    self.after(outage, Fault::Reconnect(node));
                }
            }
            Fault::DropConnection => {
                let open = (0..scene.pipes.len()).filter(|pipe| scene.pipes[*pipe].is_open());
                if let Some(pipe) = scene.rng.choice(open.collect::<Vec<_>>()) {
                    scene.drop_connection(pipe);
                }
            }
        }
    }

    pub fn unbind(&mut self, account: Account) {
        let peer = self.peers.iter_mut().find(|peer| peer.account == account);
        peer.expect("every account is played").unbind(&mut self.scene);
    }

    pub fn soon(&mut self, fault: Fault) {
        let delay = self.scene.rng.u64(..1000);
        self.after(delay, fault);
    }

    fn after(&mut self, delay: Ms, fault: Fault) {
        let at = self.scene.now + delay;
        self.faults.insert(self.faults.partition_point(|(other, _)| *other <= at), (at, fault));
    }

    /// A customer's binds and mailbox may be on any node, but a link is where its outbox is.
    pub fn excuse_loss_of(&mut self, node: usize) {
        self.excuse_customers();
        for supplier in (0..SUPPLIERS).map(Account::Supplier) {
            if self.cluster.is_open(node, &OUTBOUND, supplier.to_string().as_bytes()) {
                self.scene.ledger.excuse_unconfirmed(supplier, &self.scene.plan);
            }
        }
    }

    pub fn excuse_customers(&mut self) {
        for customer in (0..CUSTOMERS).map(Account::Customer) {
            self.scene.ledger.excuse_unconfirmed(customer, &self.scene.plan);
        }
    }
}
