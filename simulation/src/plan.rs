//! All that a seed decides before its run: the configuration, the traffic and the faults.

use std::fmt::{self, Write};
use std::time::Duration;

use fastrand::Rng;
use money::Amount;
use smpp::Status;
use stream::simulated::Settings;

use crate::bank::{COST, PREPAID, PRICE};
use crate::faults::Fault;
use crate::scene::{Account, Ms};
use crate::text::{Fate, Text};

pub const CUSTOMERS: usize = 2;
pub const SUPPLIERS: usize = 2;
/// The supplier that may be added or removed. The first takes its traffic meanwhile.
pub const OPTIONAL: Account = Account::Supplier(SUPPLIERS - 1);
pub const RESPONSE_TIMEOUT_MS: Ms = 3000;
/// Every supplier's profile lists it as reroutable.
pub const BARRED: Status = Status(0x400);

/// For one account. A customer's `binds` are how many it keeps.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub binds: usize,
    pub window: usize,
    pub max_unconfirmed: usize,
}

/// The chance of each way in which a peer may treat a PDU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manners {
    pub slow: f64,
    pub try_later: f64,
    pub late: f64,
    pub lost: f64,
}

/// To the catalogue, on the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Remove,
    /// Every supplier gets a setting that needs new binds.
    Rebind,
}

pub struct Plan {
    pub seed: u64,
    /// Nothing happens but what must repeat nothing: clean stops, reloads and polite peers.
    pub is_calm: bool,
    pub nodes: usize,
    pub engine: Settings,
    pub customer: Limits,
    pub supplier: Limits,
    pub receiver_binds: usize,
    pub rate: Option<usize>,
    pub has_receipts: bool,
    pub never_repeats: bool,
    /// Each route has the other supplier as its second choice.
    pub has_fallbacks: bool,
    /// Parts, receipts and customers are waited for only for seconds.
    pub is_impatient: bool,
    /// Customers have prices, and one of them is prepaid.
    pub has_money: bool,
    pub manners: Manners,
    /// Away until everybody else's traffic is done.
    pub absent: Option<Account>,
    pub change: Option<Change>,
    pub texts: Vec<Text>,
    pub faults: Vec<(Ms, Fault)>,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let is_calm = rng.u8(..4) == 0;
        // Each run has only some kinds of trouble, so that rare ones are not drowned by common ones.
        let mut sometimes = |chance: f64| if rng.u8(..3) == 0 { chance } else { 0.0 };
        let rough = f64::from(u8::from(!is_calm));
        let manners = Manners {
            slow: sometimes(0.5),
            try_later: sometimes(0.2),
            late: sometimes(0.05 * rough),
            lost: sometimes(0.03 * rough),
        };
        let engine = Settings {
            slow_trips: sometimes(0.03),
            lost_notes: sometimes(0.08 * rough),
            refused_stores: sometimes(0.15 * rough),
            latency_ms: [3, 20, 60][rng.usize(..3)],
            partitions: rng.u32(1..=2),
            drain_timeout: Duration::from_secs(10),
            flaw: None,
        };
        let mut limits = || Limits {
            binds: rng.usize(1..=2),
            window: rng.usize(1..=3),
            max_unconfirmed: [1, 2, 4, 32][rng.usize(..4)],
        };
        let (customer, supplier) = (limits(), limits());
        let mut plan = Self {
            seed,
            is_calm,
            nodes: rng.usize(1..=3).max(rng.usize(1..=2)),
            engine,
            customer,
            supplier,
            receiver_binds: usize::from(rng.u8(..4) == 0),
            rate: (rng.u8(..3) == 0).then(|| rng.usize(2..10)),
            has_receipts: rng.u8(..8) > 0,
            never_repeats: rng.u8(..3) == 0,
            has_fallbacks: rng.bool(),
            is_impatient: rng.u8(..6) == 0,
            has_money: seed.is_multiple_of(5),
            manners,
            absent: [Account::Customer(0), Account::Supplier(0)].get(rng.usize(..10)).copied(),
            change: None,
            texts: Vec::new(),
            faults: Vec::new(),
        };
        let mut at = rng.u64(..1500);
        for _ in 0..rng.usize(1..=3) {
            plan.add_burst(at, rng);
            at += if rng.u8(..4) == 0 { rng.u64(..12_000) } else { rng.u64(..1500) };
        }
        if plan.absent.is_none() && rng.u8(..4) == 0 {
            plan.change = rng.choice([Change::Add, Change::Remove, Change::Rebind]);
            plan.faults.push((plan.texts[rng.usize(..plan.texts.len())].at, Fault::Reconfigure));
        }
        if plan.has_fallbacks && !is_calm && plan.absent.is_none() && seed % 16 == 7 {
            plan.add_long_failure(at, rng);
        }
        plan
    }

    /// Enough texts for a supplier to count as failing, and more for when it is due to be probed.
    fn add_long_failure(&mut self, from: Ms, rng: &mut Rng) {
        let (customer, supplier) = (Account::Customer(1), Account::Supplier(0));
        self.faults.push((from, Fault::Fail(supplier)));
        for after in (0..12).map(|it| 350 * it).chain((10..16).map(|it| 1000 * it)) {
            self.texts.push(Text::new(self.texts.len(), customer, supplier, from + after, rng));
        }
    }

    /// Some texts, and faults that strike while they are under way.
    fn add_burst(&mut self, at: Ms, rng: &mut Rng) {
        for _ in 0..rng.usize(1..=4) {
            let customer = Account::Customer(rng.usize(..CUSTOMERS));
            let supplier = Account::Supplier(rng.usize(..SUPPLIERS));
            let (from, to) =
                if rng.u8(..5) == 0 { (supplier, customer) } else { (customer, supplier) };
            let mut text = Text::new(self.texts.len(), from, to, at, rng);
            match rng.u8(..12) {
                0 => text.fate = Fate::Undeliverable,
                1 => text.fate = Fate::Refused,
                2 if self.is_impatient => text.fate = Fate::NoReceipt,
                3 if self.is_impatient && text.pdus.len() > 1 => drop(text.pdus.pop()),
                4 if text.is_mt() => {
                    let validity = smpp::time::relative(Duration::from_secs(2));
                    text.pdus.iter_mut().for_each(|sm| sm.validity_period = validity.clone());
                }
                5 if text.is_mt() => text.fate = Fate::Barred,
                6 if text.is_mt() && text.parts.len() > 1 => text.fate = Fate::BarredLate,
                _ => {}
            }
            self.texts.push(text);
        }
        for supplier in (0..SUPPLIERS).map(Account::Supplier) {
            if self.has_fallbacks && !self.is_calm && rng.u8(..3) == 0 {
                let fault = if rng.bool() { Fault::Die(supplier) } else { Fault::Fail(supplier) };
                self.faults.push((at.saturating_sub(300) + rng.u64(..900), fault));
            }
        }
        for _ in 0..rng.usize(..=2) {
            let at = at + rng.u64(..50 + 12 * self.engine.latency_ms);
            self.faults.push((at, Fault::draw(self.is_calm, self.nodes, rng)));
            // Another, while the cluster is still dealing with that one.
            if rng.u8(..4) == 0 {
                self.faults
                    .push((at + rng.u64(..1000), Fault::draw(self.is_calm, self.nodes, rng)));
            }
        }
    }

    /// Whether the text may be with the supplier that is added or removed.
    pub fn may_meet_change(&self, text: &Text) -> bool {
        (text.to == OPTIONAL || self.has_fallbacks && text.is_mt())
            && matches!(self.change, Some(Change::Add | Change::Remove))
    }

    pub fn limits(&self, account: Account) -> Limits {
        if matches!(account, Account::Customer(_)) { self.customer } else { self.supplier }
    }

    pub fn configuration(&self, is_changed: bool) -> String {
        let mut toml = String::new();
        self.write_configuration(is_changed, &mut toml).expect("a string takes anything");
        toml
    }

    fn money(&self, key: &str, each: Amount, more: &str) -> String {
        let keys = format!(", currency = 'EUR', {key} = {{ '*' = {each} }}{more}");
        if self.has_money { keys } else { String::new() }
    }

    fn write_configuration(&self, is_changed: bool, toml: &mut String) -> fmt::Result {
        let has_optional =
            self.change != Some(if is_changed { Change::Remove } else { Change::Add });
        let is_renamed = is_changed && self.change == Some(Change::Rebind);
        let system_id = if is_renamed { "new" } else { "old" };
        let patience = if self.is_impatient { "8s" } else { "1h" };
        writeln!(toml, "assembly.timeout = '{patience}'")?;
        for number in 0..CUSTOMERS {
            let Limits { window, max_unconfirmed, .. } = self.customer;
            let limit =
                if Account::Customer(number) == PREPAID { ", credit_limit = 0" } else { "" };
            let money = self.money("prices", PRICE, limit);
            writeln!(
                toml,
                "customers.customer{number} = {{ password = 'pw', numbers = ['7000{number}'], \
                 window = {window}, max_unconfirmed = {max_unconfirmed}, retention = '{}'{money} }}",
                if self.is_impatient { "8s" } else { "30d" },
            )?;
        }
        let suppliers = 0..SUPPLIERS - usize::from(!has_optional);
        for number in suppliers.clone() {
            let Limits { binds, window, max_unconfirmed } = self.supplier;
            let money = self.money("costs", COST, "");
            writeln!(
                toml,
                "suppliers.supplier{number} = {{ address = 'smsc:2775', \
                 system_id = '{system_id}', \
                 password = 'pw', binds = {binds}, receiver_binds = {}, window = {window}, \
                 max_unconfirmed = {max_unconfirmed}, receipts = {}, on_unanswered = '{}', \
                 receipt_timeout = '{patience}', response_timeout = '{}s', \
                 profile.reroute_on = [{}]{}{money} }}",
                self.receiver_binds,
                self.has_receipts,
                if self.never_repeats { "never_repeat" } else { "resend" },
                RESPONSE_TIMEOUT_MS / 1000,
                BARRED.0,
                self.rate.map(|rate| format!(", rate = {rate}")).unwrap_or_default(),
            )?;
        }
        let choices = |first| {
            let others = suppliers.clone().filter(|it| *it != first && self.has_fallbacks);
            Vec::from_iter([first].into_iter().chain(others).map(|it| format!("supplier{it}")))
        };
        for number in suppliers.clone().skip(1) {
            let choices = choices(number);
            writeln!(toml, "[[routes]]\nprefixes = ['44{number}']\nsuppliers = {choices:?}")?;
        }
        writeln!(toml, "[[routes]]\nsuppliers = {:?}", choices(0))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, is_calm, nodes, engine, manners, absent, change, .. } = self;
        writeln!(f, "seed {seed}: {nodes} nodes, calm: {is_calm}, absent: {absent:?}, {change:?}")?;
        writeln!(f, "{engine:?}\n{manners:?}\n{}", self.configuration(false))?;
        for (number, Text { from, to, at, fate, pdus, parts }) in self.texts.iter().enumerate() {
            let (asks, pdus, parts) = (pdus[0].registered_delivery, pdus.len(), parts.len());
            write!(
                f,
                "text {number} at {at} ms from {from} to {to}: {pdus} PDUs, {parts} parts, "
            )?;
            writeln!(f, "registered_delivery {asks}, {fate:?}")?;
        }
        Ok(())
    }
}
