//! A node's process: its catalogue, its stages, and the shells that move its sockets' bytes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use assembler::Assembler;
use billing::Holders;
use catalogue::{Catalogue, Current};
use gateway::Accounts;
use proto::topics::{ACCOUNTS, ALERTS, DELIVERIES, EVENTS, OUTBOUND, PARTS, RESULTS};
use receipts::Receipts;
use smpp::Session;
use smpp_connector::Link;
use stream::simulated::Cluster;
use stream::{Address, Context, DueRow, Outgoing, Signal, Stage, Topology};
use view::{News, View};

use crate::net::End;
use crate::peer::Peer;
use crate::plan::SUPPLIERS;
use crate::scene::{Account, Actor, Ms, Scene};

/// How long a link waits for the supplier to close its end.
pub const CLOSE_TIMEOUT_MS: Ms = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Down,
    Serving,
    /// Its sockets drain, and are then followed by its engine if `stops`.
    Closing {
        stops: bool,
    },
    /// Only its engine runs.
    Closed,
}

pub struct Host {
    pub node: usize,
    pub phase: Phase,
    pub is_frozen: bool,
    pub is_cut_off: bool,
    pub view: View,
    /// What it last told the other nodes, and when.
    pub news: (Ms, News),
    accounts: Arc<Accounts>,
    /// Where its credit hears from the accounts stage, in a plan that has money.
    credit: Option<Address>,
    sockets: BTreeMap<Address, Socket>,
}

#[allow(clippy::large_enum_variant)]
enum Socket {
    Bind { bind: gateway::Bind, pipe: usize },
    Link { link: Link, supplier: Account, wires: Vec<Wire> },
}

#[allow(clippy::large_enum_variant)]
enum Wire {
    None,
    Open { pipe: usize, has_ended: bool },
    Closing { pipe: usize, session: Session<edge::Tag>, until: Ms },
}

/// Reads `alerts`, which no check looks at.
struct Ignoring;

impl Stage for Ignoring {
    type Input = proto::alerts::Alert;
    type Note = ();

    fn process(&mut self, _: Self::Input, _: &mut Context) -> stream::Result<()> {
        Ok(())
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> stream::Result<()> {
        Ok(())
    }
}

impl Host {
    pub fn new(node: usize, catalogue: Catalogue) -> Self {
        let catalogue = Current::new(catalogue);
        let (accounts, sockets) = (Accounts::new(catalogue.clone()), BTreeMap::new());
        let (phase, view) = (Phase::Down, catalogue.into());
        Self {
            node,
            phase,
            is_frozen: false,
            is_cut_off: false,
            view,
            news: Default::default(),
            accounts,
            credit: None,
            sockets,
        }
    }

    pub fn is_well(&self) -> bool {
        self.phase == Phase::Serving && !self.is_frozen && !self.is_cut_off
    }

    pub fn start(&mut self, cluster: &mut Cluster, scene: &mut Scene) {
        self.view = self.view.catalogue.clone().into();
        let [a, b] = [(); 2].map(|()| self.view.clone());
        self.accounts = Accounts::new(self.view.catalogue.clone());
        let [c, d, e] = [(); 3].map(|()| self.view.catalogue.clone());
        let suppliers = c.load().suppliers().map(|supplier| supplier.name.clone()).collect();
        let mut topology = Topology::default()
            .stage(&PARTS, move || Assembler::new(a.clone(), false))
            .stage_per_key(&OUTBOUND, suppliers, move || smpp_connector::stage(b.clone()))
            .stage(&RESULTS, move || Receipts::new(c.clone()))
            .stage(&DELIVERIES, move || gateway::mailbox(d.clone()))
            .stage(&proto::topics::JOURNAL, || {
                let max_age = std::time::Duration::from_secs(60);
                history::History::new(history::Retention { max_age, max_bytes: 4096 })
            })
            .public(&EVENTS);
        if scene.plan.has_money {
            topology = topology
                .stage(&ACCOUNTS, move || billing::Accounts::new(e.clone(), Holders::Cluster))
                .stage(&ALERTS, || Ignoring);
        }
        cluster.start(self.node, topology);
        self.credit = scene.plan.has_money.then(|| cluster.address(self.node));
        self.serve(cluster, scene);
    }

    /// Gives each supplier in the catalogue a link, once its last one has ended.
    pub fn serve(&mut self, cluster: &mut Cluster, scene: &mut Scene) {
        self.phase = Phase::Serving;
        for supplier in (0..SUPPLIERS).map(Account::Supplier) {
            let is_its =
                |it: &Socket| matches!(it, Socket::Link { supplier: s, .. } if *s == supplier);
            if let Some(settings) = self.view.catalogue.load().supplier(&supplier.to_string())
                && !self.sockets.values().any(is_its)
            {
                cluster.provide(&OUTBOUND, settings.name.as_bytes());
                let (address, drain) = (cluster.address(self.node), cluster.settings.drain_timeout);
                let link = Link::new(settings.clone(), &self.view, address, drain, scene.clock());
                let wires = link.binds.iter().map(|_| Wire::None).collect();
                self.sockets.insert(address, Socket::Link { link, supplier, wires });
            }
        }
        self.wake(scene);
    }

    pub fn accept(&mut self, customer: &mut Peer, cluster: &mut Cluster, scene: &mut Scene) {
        let address = cluster.address(self.node);
        let pipe = scene.connect(customer.account, address);
        let from = ([127, 0, 0, 1], 0).into();
        let bind = gateway::Bind::new(self.accounts.clone(), from, address, scene.clock());
        self.sockets.insert(address, Socket::Bind { bind, pipe });
        customer.open(pipe, scene);
    }

    pub fn close(&mut self, stops: bool, cluster: &mut Cluster, scene: &mut Scene) {
        self.phase = Phase::Closing { stops };
        if let Some(at) = self.credit {
            let mut out = Outgoing::default();
            self.accounts.credit.give_back(scene.clock().instant, at, &mut out);
            cluster.send(at, &mut out);
        }
        self.wake(scene);
        self.finish_closing(cluster);
    }

    pub fn crash(&mut self, cluster: &mut Cluster, scene: &mut Scene) {
        cluster.crash(self.node);
        (self.phase, self.is_frozen, self.is_cut_off) = (Phase::Down, false, false);
        for pipe in 0..scene.pipes.len() {
            if self.sockets.contains_key(&scene.pipes[pipe].socket) {
                if scene.rng.bool() { scene.reset(pipe) } else { scene.close(End::Gateway(pipe)) }
            }
        }
        self.sockets.clear();
        self.credit = None;
    }

    pub fn wake(&self, scene: &mut Scene) {
        let addresses = self.sockets.keys().chain(&self.credit);
        addresses.for_each(|address| scene.wake(Actor::Socket(*address), scene.now));
    }

    pub fn signal(&mut self, to: Address, signal: Signal, scene: &mut Scene) {
        match self.sockets.get_mut(&to) {
            Some(Socket::Bind { bind, .. }) => bind.signal(signal),
            Some(Socket::Link { link, .. }) => link.signal(signal),
            None => {
                if let (Signal::Note(note), true) = (signal, self.credit == Some(to)) {
                    self.accounts.credit.hear(note, scene.clock().instant);
                    self.wake(scene);
                }
                return;
            }
        }
        scene.wake(Actor::Socket(to), scene.now);
    }

    pub fn turn(
        &mut self,
        at: Address,
        peers: &mut [Peer],
        cluster: &mut Cluster,
        scene: &mut Scene,
    ) {
        if self.credit == Some(at) {
            return self.turn_credit(cluster, scene);
        }
        let Some(socket) = self.sockets.get_mut(&at).filter(|_| !self.is_frozen) else { return };
        let (now, is_stopping) = (scene.clock(), self.phase != Phase::Serving);
        let (is_over, wake_at) = match socket {
            Socket::Bind { bind, pipe } => {
                scene.read(End::Gateway(*pipe), &mut bind.session);
                if is_stopping {
                    bind.stop(cluster.settings.drain_timeout, now);
                }
                bind.turn(now);
                cluster.send(at, &mut bind.out);
                self.credit.iter().for_each(|at| scene.wake(Actor::Socket(*at), scene.now));
                scene.write(End::Gateway(*pipe), &mut bind.session);
                if bind.session.is_over() {
                    scene.close(End::Gateway(*pipe));
                }
                (bind.session.is_over(), bind.wake_at())
            }
            Socket::Link { link, supplier, wires } => {
                let settings = self.view.catalogue.load().supplier(&link.supplier.name).cloned();
                if settings.as_ref().is_none_or(|new| !Arc::ptr_eq(new, &link.supplier)) {
                    link.update(settings.as_ref(), now);
                }
                if is_stopping {
                    link.stop();
                }
                for (wire, bind) in wires.iter_mut().zip(&mut link.binds) {
                    if let (Wire::Open { pipe, has_ended }, Some(session)) =
                        (wire, &mut bind.session)
                    {
                        *has_ended |= scene.read(End::Gateway(*pipe), session);
                    }
                }
                let is_connected = wires.iter().any(|wire| !matches!(wire, Wire::None));
                link.turn(now, is_connected);
                cluster.send(at, &mut link.out);
                let peer = peers.iter_mut().find(|peer| peer.account == *supplier);
                let peer = peer.expect("every supplier is played");
                for (index, wire) in wires.iter_mut().enumerate() {
                    if wire.step(link, index, at, peer, scene) {
                        scene.wake(Actor::Socket(at), scene.now);
                    }
                }
                // Its search for an outbox that is elsewhere reaches nobody, and would be most of
                // a run's work. It is woken when a task opens here.
                let is_here = cluster.is_open(self.node, &OUTBOUND, link.supplier.name.as_bytes());
                let is_awake = is_connected || link.is_serving() || is_here;
                (link.is_stopped(), link.wake_at(now.instant).filter(|_| is_awake))
            }
        };
        if is_over {
            self.sockets.remove(&at);
            match is_stopping {
                true => self.finish_closing(cluster),
                false => self.serve(cluster, scene),
            }
        } else if let Some(wake_at) = wake_at {
            scene.wake(Actor::Socket(at), scene.ms(wake_at));
        }
    }

    fn turn_credit(&self, cluster: &mut Cluster, scene: &mut Scene) {
        let Some(at) = self.credit.filter(|_| !self.is_frozen) else { return };
        let (now, mut out) = (scene.clock().instant, Outgoing::default());
        if let Some(next) = self.accounts.credit.turn(now, at, &mut out, Waker::noop()) {
            scene.wake(Actor::Socket(at), scene.ms(next));
        }
        cluster.send(at, &mut out);
    }

    fn finish_closing(&mut self, cluster: &mut Cluster) {
        if let (Phase::Closing { stops }, true) = (self.phase, self.sockets.is_empty()) {
            self.phase = Phase::Closed;
            if stops {
                cluster.stop(self.node);
            }
        }
    }
}

impl Wire {
    /// Moves a link's connection along, and says whether its state has changed.
    fn step(
        &mut self,
        link: &mut Link,
        index: usize,
        socket: Address,
        supplier: &mut Peer,
        scene: &mut Scene,
    ) -> bool {
        let (now, is_serving) = (scene.clock().instant, link.is_serving());
        let bind = &mut link.binds[index];
        match self {
            Self::None if !is_serving || now < bind.reconnect_at => return false,
            Self::None if scene.refuses_connections(supplier.account) => {
                bind.failed("refused", now)
            }
            Self::None => {
                let pipe = scene.connect(supplier.account, socket);
                bind.connected(&link.supplier, now);
                supplier.open(pipe, scene);
                *self = Self::Open { pipe, has_ended: false };
            }
            &mut Self::Open { pipe, has_ended } => {
                let session = bind.session.as_mut().expect("an open connection has a session");
                scene.write(End::Gateway(pipe), session);
                let Some(session) = bind.session.take_if(|it| it.is_over()) else { return false };
                scene.close(End::Gateway(pipe));
                let until = scene.now + if has_ended { 0 } else { CLOSE_TIMEOUT_MS };
                scene.wake(Actor::Socket(socket), until);
                *self = Self::Closing { pipe, session, until };
            }
            Self::Closing { pipe, session, until } => {
                if !scene.read(End::Gateway(*pipe), session) && scene.now < *until {
                    return false;
                }
                *self = Self::None;
            }
        }
        true
    }
}
