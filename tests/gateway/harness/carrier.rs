//! A simulated supplier that admits only the example's account.

use std::net::SocketAddr;
use std::ops::Deref;
use std::time::Duration;

use simulator::supplier::Totals;
use simulator::{Supplier, SupplierOptions, text};
use smpp::Sm;

use super::{Port, wait};

pub struct Carrier(Supplier);

impl Carrier {
    pub fn start() -> Self {
        Self::listen(SupplierOptions::any_port().listen)
    }

    pub fn on(port: &Port) -> Self {
        Self::listen(port.address)
    }

    fn listen(listen: SocketAddr) -> Self {
        let mut options = SupplierOptions { listen, ..SupplierOptions::default() };
        options.behaviour.system_id = Some("sluice".into());
        options.behaviour.password = Some("pw".into());
        Self(wait("the supplier to listen", Supplier::start(options)).unwrap())
    }

    #[track_caller]
    pub fn until(&self, what: &str, condition: impl FnMut(&Totals) -> bool) -> Totals {
        wait(&format!("{what} at the supplier"), self.0.wait_until(condition))
    }

    /// The parts that it has accepted, in order.
    pub fn parts(&self) -> Vec<Sm> {
        let accepted = self.submits().into_iter().filter(|submit| submit.outcome.is_ok());
        accepted.map(|submit| submit.sm).collect()
    }

    /// The text of each of those parts.
    pub fn texts(&self) -> Vec<String> {
        self.parts().iter().map(|sm| text::read([sm]).unwrap()).collect()
    }

    /// The text of all those parts, joined.
    pub fn text(&self) -> String {
        text::read(&self.parts()).unwrap()
    }

    pub fn hold_responses(&self) {
        self.adjust(|behaviour| behaviour.response_delay = Duration::MAX);
    }

    pub fn hold_receipts(&self) {
        self.adjust(|behaviour| behaviour.receipt_delay = Duration::MAX);
    }

    /// Sends whatever was held, and holds no more.
    pub fn release(&self) {
        self.adjust(|behaviour| {
            (behaviour.response_delay, behaviour.receipt_delay) = Default::default();
        });
    }

    #[track_caller]
    pub fn stop(self) {
        wait("the supplier to stop", self.0.stop());
    }
}

impl Deref for Carrier {
    type Target = Supplier;

    fn deref(&self) -> &Supplier {
        &self.0
    }
}
