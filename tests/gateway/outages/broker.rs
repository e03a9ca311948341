//! A broker that goes away.

use smpp::{BindKind, Status};

use super::{Storage, survive_outages};
use crate::harness::{Brokers, Gateway, MAX_UNCONFIRMED, single};

#[test]
#[ignore = "starts a Kafka broker: run scripts/test-all"]
fn an_absent_broker_means_try_later_until_it_is_back() {
    let broker = Brokers::start(1);
    let report = survive_outages(broker.engine(), "", &broker);

    // A part that the broker took as it died is sent although we said "try later". Its receipt
    // has an id that the customer never saw.
    let doubtful = report.receipts_unknown;
    assert!(doubtful <= report.try_later && report.repeated_with_new_reference <= doubtful);
    assert!(report.repeated <= 2 * MAX_UNCONFIRMED + doubtful);
    assert!(report.receipts_repeated <= 2 * MAX_UNCONFIRMED);
}

impl Storage for Brokers {
    fn fail(&self, gateway: &Gateway) {
        let probe = gateway.bind(BindKind::Transmitter);
        self.kill(0);
        // At once, when the node may not yet know.
        assert_eq!(probe.try_submit(&single("Hi")), Err(Status::QUEUE_FULL));
    }

    fn mend(&self, _: &Gateway) {
        self.revive(0);
    }
}
