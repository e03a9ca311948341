//! Other libraries as suppliers.
//!
//! A script reads one line of texts, and sends them as MOs once it can. It prints `listening PORT`,
//! `bound VERSION` for each bind, and each part that it takes. It refuses a number that ends in 000,
//! and reports one that ends in 999 as undeliverable.

use smpp::receipt::State;

use super::Library::{Jsmpp, NetSmpp, Node};
use super::{SHORT_CODE, Setup, join, texts, uncut};
use crate::harness::{Config, Engine, Gateway, HANDSET, SENDER};

peers! { supplies:
    node = Setup::new(Node, 0x34, "");
    node_as_5_0_with_data_sm_over_tls =
        Setup::new(Node, 0x50, "data_sm = true, long_messages = 'payload'").over_tls();
    net_smpp_with_sar = Setup::new(NetSmpp, 0x34, "long_messages = 'sar'");
    net_smpp_packed = Setup::new(NetSmpp, 0x34, "packed = true");
    jsmpp_as_5_0 = Setup::new(Jsmpp, 0x50, "long_messages = 'udh16'");
    jsmpp_as_3_3 = Setup::new(Jsmpp, 0x33, "");
}

fn supplies(setup: Setup) {
    let supplier = setup.start(&["supplier"]);
    let port = &supplier.ask(&texts().each_ref().map(String::as_str))[1];
    let receiver_binds = usize::from(setup.version == 0x33);
    let mut config = Config::new(Engine::Embedded, format!("127.0.0.1:{port}").parse().unwrap())
        .with(&format!("suppliers.carrier.profile = {{ {} }}", setup.profile))
        .with(&format!(
            "customers.acme.numbers = ['{SHORT_CODE}']
             suppliers.carrier = {{ binds = 1, receiver_binds = {receiver_binds}, profile.version = '{}.{}' }}",
            setup.version >> 4,
            setup.version & 15,
        ));
    if setup.library == Jsmpp {
        config = config.with(
            "suppliers.carrier.profile = { response_id_base = 'hex', text_id_base = 'decimal' }",
        );
    }
    if let Some(pem) = setup.pem() {
        config = config.with(&format!(
            "suppliers.carrier.tls = {{ server_name = 'localhost', ca = {pem:?}, certificate = {pem:?}, key = {pem:?} }}"
        ));
    }
    let mut gateway = Gateway::start(config);
    for _ in 0..=receiver_binds {
        assert_eq!(supplier.next(), ["bound", &setup.version.to_string()]);
    }

    let acme = gateway.transceiver();
    let mut mos = [acme.text().text, acme.text().text];
    mos.sort();
    assert_eq!(mos, texts());
    for text in texts() {
        acme.expect_delivered(&[acme.submit(&uncut(SENDER, HANDSET, &text))]);
        assert_eq!(join(setup.parts(), || supplier.next()), text);
    }
    for (to, state) in [("447700900000", State::Rejected), ("447700900999", State::Undeliverable)] {
        acme.expect_receipts(&[acme.submit(&uncut(SENDER, to, "Hi"))], state);
    }
    gateway.stop();
}
