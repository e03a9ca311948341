//! One customer's steady load to one supplier, which allows a single bind.

use std::net::SocketAddr;
use std::time::Duration;

use simulator::bench::{Bench, BenchOptions, Progress, Report};
use simulator::supplier::{Smsc, Totals};

use crate::harness::{PASSWORD, PATIENCE, wait};

pub const WINDOW: u64 = 8;
pub const MAX_UNCONFIRMED: u64 = 16;
pub const RESPONSE_DELAY: Duration = Duration::from_millis(50);

pub struct Flow {
    /// Of both the customer and the supplier.
    pub name: String,
    prefix: String,
    bench: Bench,
}

impl Flow {
    pub fn listen(number: usize) -> Self {
        let (name, prefix) = (format!("flow{number}"), format!("9{number}"));
        let options = BenchOptions {
            system_id: name.clone(),
            password: PASSWORD.into(),
            prefix: Some(prefix.clone()),
            seed: number as u64,
            // Tests end the load long before this.
            duration: Some(Duration::from_secs(2 * 60 * 60)),
            rate: Some(20),
            binds: 3,
            window: 8,
            max_pending: 64,
            // The delays keep submits and receipts in flight at every moment.
            response_delay: RESPONSE_DELAY,
            receipt_delay: Duration::from_millis(200),
            wait: 2 * PATIENCE,
            ..BenchOptions::any_port()
        };
        let bench = wait("the supplier to listen", Bench::listen(options)).unwrap();
        bench.supplier(|smsc| smsc.behaviour().max_binds = Some(1));
        Self { name, prefix, bench }
    }

    pub fn config(&self) -> String {
        let (Self { name, prefix, .. }, address) = (self, self.supplier_address());
        format!(
            "[customers.{name}]
             password = '{PASSWORD}'
             max_unconfirmed = {MAX_UNCONFIRMED}
             [suppliers.{name}]
             address = '{address}'
             system_id = 'sluice'
             password = 'pw'
             window = {WINDOW}
             max_unconfirmed = {MAX_UNCONFIRMED}
             [[routes]]
             prefixes = ['{prefix}']
             suppliers = ['{name}']
             "
        )
    }

    pub fn supplier_address(&self) -> SocketAddr {
        self.bench.supplier_addr()
    }

    /// A bind that is lost tries the next node.
    pub fn connect(&self, nodes: impl IntoIterator<Item = SocketAddr>) {
        self.bench.connect(nodes);
    }

    pub fn progress(&self) -> Progress {
        self.bench.progress()
    }

    pub fn supplier<R>(&self, with: impl FnOnce(&mut Smsc) -> R) -> R {
        self.bench.supplier(with)
    }

    pub fn totals(&self) -> Totals {
        self.supplier(|smsc| smsc.totals())
    }

    /// Waits until as many receipts are back as parts had been begun at `mark`, and then some, so
    /// every step has worked since.
    #[track_caller]
    pub fn await_progress_past(&self, mark: Progress) {
        let passed = self.bench.wait_until(|now| now.receipts > mark.submitted + 20);
        let passed = wait(&format!("{} to get past {mark}", self.name), passed);
        assert!(passed.is_some(), "{} gave up at {}", self.name, self.progress());
    }

    pub fn stop_submitting(&self) {
        self.bench.stop_submitting();
    }

    #[track_caller]
    pub fn finish(self) -> Report {
        wait(&format!("{} to drain", self.name), self.bench.finish()).unwrap()
    }
}
