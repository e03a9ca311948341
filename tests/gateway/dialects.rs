//! Peers that speak another version of SMPP, or use other parts of it.

use simulator::Customer;
use smpp::receipt::{Receipt, State};
use smpp::{Bind, BindKind, Sm, Status, Tlv};

use crate::harness::{Client, Engine, PASSWORD, single, start, wait};

#[test]
fn customers_that_bind_as_3_3_or_5_0_get_receipts_that_they_can_read() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    for (interface_version, has_tlvs) in [(0x00, false), (0x33, false), (0x50, true)] {
        let bind = Bind { interface_version, ..Bind::new(BindKind::Transceiver, "acme", PASSWORD) };
        let acme = wait("a bind", Customer::bind(gateway.address(), bind)).unwrap();
        let id = wait("an id", acme.submit(&single("Hi"))).unwrap();
        assert_eq!(id.len(), if has_tlvs { 32 } else { 8 });
        let sm = wait("a receipt", acme.next_delivery()).unwrap();
        let receipt = Receipt::parse(&sm).unwrap();
        assert_eq!((receipt.id, receipt.state), (id, State::Delivered));
        assert_eq!(!sm.tlvs.is_empty(), has_tlvs, "{interface_version:#x}");
        wait("an unbind_resp", acme.unbind()).unwrap();
    }
}

#[test]
fn a_supplier_that_speaks_3_3_gets_no_tlvs_and_its_receipts_come_back() {
    let keys = "suppliers.carrier = { receiver_binds = 1, profile.version = '3.3' }";
    let (carrier, gateway) = start(Engine::Embedded, keys);
    let acme = gateway.transceiver();
    let tlvs = vec![
        Tlv { tag: 0x1400, value: "entity".into() },
        Tlv { tag: Tlv::MESSAGE_PAYLOAD, value: "x".repeat(300).into() },
    ];
    acme.expect_delivered(&[acme.submit(&Sm { tlvs, ..single("") })]);
    let parts = carrier.parts();
    assert_eq!(parts.len(), 2);
    assert!(parts.iter().all(|sm| sm.has_udh() && sm.tlvs.is_empty()));
}

#[test]
fn a_message_and_its_receipt_go_as_data_sm_to_peers_that_want_it() {
    let keys = "suppliers.carrier.profile.data_sm = true\ncustomers.acme.profile.data_sm = true";
    let (carrier, gateway) = start(Engine::Embedded, keys);
    let acme = gateway.transceiver();
    let id = acme.submit(&single("Hi"));
    let (delivered, submitted) = (acme.delivery(), carrier.parts().remove(0));
    assert_eq!(Receipt::parse(&delivered).unwrap().id, id);
    assert_eq!(submitted.body(), "Hi");
    assert!(delivered.short_message.is_empty() && submitted.short_message.is_empty());
}

#[test]
fn long_credentials_are_taken_whole_and_only_whole() {
    let (name, password) = ("a-twenty-letter-name", "example-pw12");
    let (_carrier, gateway) =
        start(Engine::Embedded, &format!("customers.{name}.password = '{password}'"));
    let bind = |password| Client::bind(gateway.address(), BindKind::Transceiver, name, password);
    assert!(bind(password).is_ok());
    assert_eq!(bind(&password[..8]).err(), Some(Status::INVALID_PASSWORD));
}
