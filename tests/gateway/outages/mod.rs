//! A node that cannot store says "try later", acknowledges nothing falsely, and comes back by itself.

mod broker;
#[cfg(target_os = "linux")]
mod disk;

use std::sync::mpsc;

use simulator::bench::Report;
use simulator::supplier::Event;
use simulator::{Supplier, SupplierOptions};
use smpp::{Answer, BindKind, Status};

use crate::harness::{Config, Engine, Gateway, HANDSET, Load, PATIENCE, capped, single, wait};

/// Something that the node stores on, which a test can take away.
trait Storage {
    fn fail(&self, gateway: &Gateway);
    fn mend(&self, gateway: &Gateway);
}

/// Two outages under load. The node rides out the first, and is killed during the second, so that
/// whatever it had acknowledged from memory alone would be lost.
fn survive_outages(engine: Engine, extra: &str, storage: &impl Storage) -> Report {
    let (load, mut gateway) = Load::start(engine, &format!("{}\n{extra}", capped()));
    for killed in [false, true] {
        load.await_flow();
        storage.fail(&gateway);
        gateway.await_status("/readyz", 503);
        assert_eq!(gateway.status("/healthz"), 200);
        let probe = gateway.bind(BindKind::Transmitter);
        assert_eq!(probe.try_submit(&single("Hi")), Err(Status::QUEUE_FULL));

        if killed {
            gateway.kill();
            gateway.launch();
        }
        storage.mend(&gateway);
        gateway.await_status("/readyz", 200);
    }
    load.await_flow();
    load.finish(&gateway)
}

#[test]
fn below_min_free_disk_both_sides_are_told_to_try_later() {
    let (sender, answers) = mpsc::channel();
    let observed = Supplier::start_observed(SupplierOptions::any_port(), move |event| {
        if let Event::Delivery { answer, .. } = event {
            let _ = sender.send(answer.clone());
        }
    });
    let supplier = wait("the supplier to listen", observed).unwrap();
    let config = Config::new(Engine::Embedded, supplier.local_addr());
    let mut gateway = Gateway::start(config.with("customers.acme.numbers = ['70123']"));
    gateway.stop();
    gateway.configure("node.min_free_disk = '1000TB'");
    gateway.launch();

    supplier.send_mo(HANDSET, "70123", "Hello").unwrap();
    assert_eq!(answers.recv_timeout(PATIENCE), Ok(Answer::Refused(Status::TRY_LATER)));
    assert_eq!((gateway.status("/healthz"), gateway.status("/readyz")), (200, 503));
    assert_eq!(gateway.transceiver().try_submit(&single("Hi")), Err(Status::QUEUE_FULL));

    gateway.stop();
    gateway.configure("node.min_free_disk = '1MiB'");
    gateway.run();
    let acme = gateway.transceiver();
    assert_eq!(acme.text().text, "Hello");
    acme.expect_nothing_more();
    assert_eq!(supplier.totals().accepted, 1, "what was refused was sent all the same");
}
