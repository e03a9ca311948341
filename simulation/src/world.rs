//! One run: traffic under faults, then peace until all has drained.

use std::collections::VecDeque;

use catalogue::Catalogue;
use fastrand::Rng;
use prost::Message;
use proto::events::Event;
use stream::simulated::{Cluster, Report};
use stream::{Driver, Signal};

use crate::bank::Bank;
use crate::checks::{self, Breach, Promise};
use crate::faults::Fault;
use crate::host::{Host, Phase};
use crate::peer::Peer;
use crate::plan::{CUSTOMERS, Change, Manners, OPTIONAL, Plan, SUPPLIERS};
use crate::scene::{Account, Actor, Ms, Scene};

/// Once faults have ended, this outlasts a customer's response timeout and the retries after it.
const PATIENCE_MS: Ms = 200_000;
const LOOK_MS: Ms = 250;
const NEWS_MS: Ms = 1000;
/// Past every timer in the plan's configuration, and those of a supplier that has left it.
const LONGEST_LEAP_MS: Ms = 1000 * 3_600_000;

pub struct World {
    pub scene: Scene,
    pub cluster: Cluster,
    pub hosts: Vec<Host>,
    pub peers: Vec<Peer>,
    bank: Bank,
    /// In order of time.
    pub faults: VecDeque<(Ms, Fault)>,
    /// The node that a rolling restart has reached.
    pub rolling: Option<usize>,
}

impl World {
    pub fn new(plan: Plan, is_traced: bool) -> Self {
        let mut rng = Rng::with_seed(!plan.seed);
        // Ids and reconnection delays come from the thread's own generator.
        fastrand::seed(rng.u64(..));
        let cluster = Cluster::new(plan.engine, plan.nodes, rng.u64(..), Driver::START);
        let catalogue = Catalogue::parse(&plan.configuration(false));
        let catalogue = catalogue.expect("a plan's configuration loads");
        let hosts = (0..plan.nodes).map(|node| Host::new(node, catalogue.clone())).collect();
        let mut faults: Vec<_> = (0..plan.nodes).map(|node| (0, Fault::Start(node))).collect();
        faults.extend(&plan.faults);
        faults.sort_by_key(|(at, _)| *at);
        let mut scene = Scene::new(plan, rng, is_traced);
        let accounts = (0..CUSTOMERS).map(Account::Customer);
        let accounts = accounts.chain((0..SUPPLIERS).map(Account::Supplier));
        let peers = accounts.map(|account| Peer::new(account, &mut scene)).collect();
        Self {
            scene,
            cluster,
            hosts,
            peers,
            bank: Bank::default(),
            faults: faults.into(),
            rolling: None,
        }
    }

    pub fn play(&mut self) -> Result<(), Breach> {
        let drained = self.drain();
        // A run that hangs has often broken a promise that tells more.
        checks::safety(&self.scene.plan, &self.scene.ledger)?;
        checks::completeness(&self.scene.plan, &self.scene.ledger, self.scene.absent)?;
        drained
    }

    fn drain(&mut self) -> Result<(), Breach> {
        self.run_until(Promise::EndsOnce, "a node never came back", |world| {
            world.faults.is_empty() && world.hosts.iter().all(Host::is_well)
        })?;
        self.run_to(self.scene.now + self.scene.plan.texts.len() as Ms * 100);
        trace!(self.scene, "PEACE");
        self.scene.plan.manners = Manners::default();
        (self.cluster.settings.lost_notes, self.cluster.settings.refused_stores) = (0.0, 0.0);

        if let Some(absent) = self.scene.absent {
            self.run_until(Promise::NoStalls, "others wait for the absent one", Self::is_quiet)?;
            trace!(self.scene, "{absent} IS BACK");
            self.scene.absent = None;
            self.unbind(absent);
        }
        self.run_until(Promise::EndsOnce, "traffic never drained", Self::is_quiet)?;
        self.outlast_timers()?;
        if self.scene.plan.has_money { self.audit() } else { Ok(()) }
    }

    fn audit(&mut self) -> Result<(), Breach> {
        self.bank.read_accounts(0, &mut self.cluster);
        let has_read = |world: &Self| world.bank.has_read_accounts();
        self.run_until(Promise::Money, "the accounts were never shown", has_read)?;
        self.bank.check_accounts(&self.scene.ledger)
    }

    /// Leaps over the hours in which rows wait to be forgotten. Sockets are closed for that, and
    /// opened again whenever an outbox has something for them.
    fn outlast_timers(&mut self) -> Result<(), Breach> {
        let has_mail = |world: &Self| {
            world.cluster.rows().any(|(topic, _)| matches!(topic, "outbound" | "deliveries"))
        };
        // Short at first, or one stage would sleep through the time in which another expects it.
        let mut leap = 20_000;
        // Accounts are kept for ever, but their leases must have lapsed.
        let has_rows = |it: &Self| it.cluster.rows().any(|row| row.0 != "accounts");
        while has_rows(self)
            || self.scene.plan.has_money && leap < 100_000
            || !self.cluster.is_caught_up()
        {
            if leap > LONGEST_LEAP_MS {
                let detail = format!("rows are left: {:?}", Vec::from_iter(self.cluster.rows()));
                return Err(Breach { promise: Promise::NoStalls, detail });
            }
            let Self { hosts, cluster, scene, .. } = self;
            for host in hosts.iter_mut().filter(|host| host.phase == Phase::Serving) {
                host.close(false, cluster, scene);
            }
            self.run_until(Promise::NoStalls, "sockets never closed", |world| {
                world.hosts.iter().all(|host| host.phase == Phase::Closed)
            })?;
            self.scene.now += leap;
            leap *= 4;
            self.run_until(Promise::NoStalls, "input was never read", |world| {
                world.cluster.is_caught_up()
            })?;
            if has_mail(self) {
                let Self { hosts, cluster, scene, .. } = self;
                hosts.iter_mut().for_each(|host| host.serve(cluster, scene));
                self.run_until(Promise::EndsOnce, "an outbox never emptied", |it| !has_mail(it))?;
                // A message that has only now been sent has its receipts still to come.
                self.run_until(Promise::EndsOnce, "late traffic never drained", Self::is_quiet)?;
            }
        }
        Ok(())
    }

    /// Whether all is done that needs neither the absent account nor a timer of hours.
    fn is_quiet(&self) -> bool {
        let Scene { plan, ledger, absent, .. } = &self.scene;
        let is_removed = |account| account == OPTIONAL && plan.change == Some(Change::Remove);
        let is_away = |account| Some(account) == *absent || is_removed(account);
        self.bank.is_idle()
            && self.peers.iter().all(|peer| peer.is_done() || is_away(peer.account))
            && plan.texts.iter().zip(&ledger.journeys).all(|(text, journey)| {
                let must_wait = match plan.has_fallbacks && text.is_mt() {
                    true if text.is_barred() && matches!(absent, Some(Account::Supplier(_))) => {
                        true
                    }
                    true => plan.change == Some(Change::Remove),
                    false => is_away(text.to),
                };
                is_away(text.from) || must_wait || journey.is_over(text)
            })
    }

    fn run_until(
        &mut self,
        promise: Promise,
        otherwise: &str,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<(), Breach> {
        let mut deadline = self.scene.now + PATIENCE_MS;
        while self.scene.now < deadline {
            self.connect_customers();
            self.gossip();
            if self.scene.plan.has_money {
                self.bank.check_overdraft(&self.scene)?;
                if let Some(host) = self.hosts.iter().find(|host| host.is_well()) {
                    self.bank.top_up(host.node, &mut self.cluster, &self.scene);
                }
            }
            self.run_to(self.scene.now + LOOK_MS);
            deadline = self.faults.back().map_or(deadline, |(at, _)| at + PATIENCE_MS);
            if is_done(self) {
                return Ok(());
            }
        }
        Err(Breach { promise, detail: otherwise.into() })
    }

    /// Each node speaks about once a second, and its last word is heeded for a while.
    fn gossip(&mut self) {
        let Self { hosts, scene, .. } = self;
        let is_in_touch = |it: &Host| it.phase != Phase::Down && !it.is_frozen && !it.is_cut_off;
        for host in hosts.iter_mut().filter(|host| is_in_touch(host)) {
            if scene.now >= host.news.0 + NEWS_MS {
                host.news = (scene.now + scene.rng.u64(..LOOK_MS), host.view.news());
            }
        }
        for host in hosts.iter().filter(|host| is_in_touch(host)) {
            let is_heard = |it: &&Host| it.node != host.node && scene.now < it.news.0 + 5 * NEWS_MS;
            host.view.hear(&Vec::from_iter(hosts.iter().filter(is_heard).map(|it| &it.news.1)));
        }
    }

    /// As through a load balancer, which does not know a frozen node from a well one.
    fn connect_customers(&mut self) {
        let Self { hosts, peers, cluster, scene, .. } = self;
        for customer in &mut peers[..CUSTOMERS] {
            for _ in customer.lines()..scene.plan.customer.binds {
                let serving = hosts.iter_mut().filter(|host| host.phase == Phase::Serving);
                let Some(host) = scene.rng.choice(serving.collect::<Vec<_>>()) else { return };
                host.accept(customer, cluster, scene);
            }
        }
    }

    /// Takes one step at a time. Of steps that are due together, chance picks the first.
    fn run_to(&mut self, end: Ms) {
        loop {
            let step = self.cluster.next_step().map_or(Ms::MAX, |at| at.0 - Driver::START.0);
            let turn = self.scene.agenda.first().map_or(Ms::MAX, |(at, _)| *at);
            let fault = self.faults.front().map_or(Ms::MAX, |(at, _)| *at);
            let next = step.min(turn).min(fault);
            self.scene.now = self.scene.now.max(next.min(end));
            self.cluster.set_time(stream::Timestamp(Driver::START.0 + self.scene.now));
            if next > end {
                return;
            }
            match self.scene.rng.u8(..3) {
                0 if step == next => self.cluster.step(),
                1 if turn == next => self.take_turn(),
                2 if fault == next => {
                    let (_, fault) = self.faults.pop_front().expect("one is due");
                    self.strike(fault);
                }
                _ => continue,
            }
            std::mem::take(&mut self.cluster.reports).into_iter().for_each(|it| self.hear(it));
        }
    }

    fn take_turn(&mut self) {
        let Self { hosts, peers, cluster, scene, .. } = self;
        match scene.agenda.pop_first().expect("one is due").1 {
            Actor::Socket(at) => hosts[at.node as usize].turn(at, peers, cluster, scene),
            Actor::Peer(Account::Customer(number)) => peers[number].turn(scene),
            Actor::Peer(Account::Supplier(number)) => peers[CUSTOMERS + number].turn(scene),
        }
    }

    fn hear(&mut self, report: Report) {
        if !matches!(report, Report::Signal(..) | Report::Published(_)) {
            trace!(self.scene, "engine: {report:?}");
        }
        match report {
            Report::Signal(to, Signal::Note(ref note)) if self.bank.hear(to, note.clone()) => {}
            Report::Signal(to, signal) => {
                self.hosts[to.node as usize].signal(to, signal, &mut self.scene);
            }
            Report::Published(bytes) => {
                let event = Event::decode(bytes).expect("an event can be read");
                let Event { message_id: id, sequence, source, destination, .. } = &event;
                let news = (event.kind(), event.state(), event.cause(), &event.supplier);
                trace!(self.scene, "event {sequence} of {id}, {source} to {destination}: {news:?}");
                self.scene.ledger.published(event);
            }
            Report::Opened { node, .. } => self.hosts[node].wake(&mut self.scene),
            Report::Stopped { node } => {
                self.hosts[node].phase = Phase::Down;
                self.soon(Fault::Start(node));
            }
            // In a calm run every peer answers in time, so nothing is excused.
            Report::Undrained { node, .. } if !self.scene.plan.is_calm => self.excuse_loss_of(node),
            Report::NoteLost => self.excuse_customers(),
            _ => {}
        }
    }
}
