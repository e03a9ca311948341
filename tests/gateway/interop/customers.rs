//! Other libraries as customers. A script answers each command with one line.
//!
//! | Command | Answer |
//! |---|---|
//! | `bind PASSWORD VERSION`, `cancel ID`, `replace ID`, `unbind` | The status |
//! | `submit TO TEXT`, `schedule TO TEXT` (an hour ahead), `data TO TEXT` | The status, and each part's id |
//! | `query ID` | The status, and the state |
//! | `receive` | `receipt ID STATE`, or a part |

use simulator::text;
use smpp::Status;
use smpp::receipt::State;

use super::Library::{Jsmpp, NetSmpp, Node, Smpplib};
use super::{SHORT_CODE, Script, Setup, join, texts, uncut};
use crate::harness::{Carrier, Engine, HANDSET, PASSWORD, Port, start, until};

peers! { is_served:
    smpplib = Setup::new(Smpplib, 0x34, "");
    node = Setup::new(Node, 0x34, "");
    node_as_5_0_with_data_sm_over_tls =
        Setup::new(Node, 0x50, "data_sm = true, long_messages = 'payload'").over_tls();
    net_smpp_with_sar = Setup::new(NetSmpp, 0x34, "long_messages = 'sar'");
    net_smpp_packed = Setup::new(NetSmpp, 0x34, "packed = true");
    jsmpp = Setup::new(Jsmpp, 0x34, "long_messages = 'udh16'");
    jsmpp_as_3_3 = Setup::new(Jsmpp, 0x33, "");
}

fn is_served(setup: Setup) {
    let tls_port = Port::reserve();
    let mut keys = format!(
        "customers.acme = {{ numbers = ['{SHORT_CODE}'], profile = {{ {} }}",
        setup.profile
    );
    keys += &match setup.pem() {
        Some(pem) => format!(
            ", tls.ca = {pem:?} }}
             smpp.tls = {{ listen = '{}', certificate = {pem:?}, key = {pem:?} }}",
            tls_port.address
        ),
        None => " }".into(),
    };
    let (carrier, gateway) = start(Engine::Embedded, &keys);
    let address = if setup.tls.is_some() { tls_port.address } else { gateway.address() };
    let acme = setup.start(&["customer", &address.port().to_string()]);

    let version = setup.version.to_string();
    acme.expect(&["bind", "wrong", &version], Status::INVALID_PASSWORD);
    acme.expect(&["bind", PASSWORD, &version], Status::OK);
    for text in texts() {
        sends(&acme, &carrier, "submit", &text, 3);
        carrier.deliver(uncut(HANDSET, SHORT_CODE, &text)).unwrap();
        assert_eq!(join(setup.parts(), || acme.ask(&["receive"])), text);
    }
    sends(&acme, &carrier, "data", "Grüße @ 5€", 1);

    acme.expect(&["submit", "", "To nobody"], Status::INVALID_DESTINATION);
    acme.expect(&["query", "0123456789abcdef"], Status::INVALID_MESSAGE_ID);
    carrier.script([Status::INVALID_DESTINATION]);
    acme.expect_receipts(acme.expect(&["submit", HANDSET, "Refused"], Status::OK), State::Rejected);

    let ids = acme.expect(&["schedule", HANDSET, "Later"], Status::OK);
    acme.await_state(&ids[0], State::Enroute);
    // smpplib has neither command.
    if setup.library != Smpplib {
        acme.expect(&["replace", &ids[0]], Status::INVALID_COMMAND_ID);
        acme.expect(&["cancel", &ids[0]], Status::OK);
        acme.await_state(&ids[0], State::Deleted);
        acme.expect_receipts(ids, State::Deleted);
    }
    acme.expect(&["unbind"], Status::OK);
    assert_eq!(carrier.parts().len(), 7, "the scheduled message has not left");
}

fn sends(acme: &Script, carrier: &Carrier, command: &str, text: &str, parts: usize) {
    let before = carrier.parts().len();
    let ids = acme.expect(&[command, HANDSET, text], Status::OK);
    acme.expect_receipts(ids.clone(), State::Delivered);
    acme.await_state(ids.last().unwrap(), State::Delivered);
    let arrived = &carrier.parts()[before..];
    assert_eq!((arrived.len(), &*text::read(arrived).unwrap()), (parts, text));
}

impl Script {
    /// Returns the words after the status.
    #[track_caller]
    fn expect(&self, command: &[&str], status: Status) -> Vec<String> {
        let mut words = self.ask(command);
        assert_eq!(Status(words.remove(0).parse().unwrap()), status, "{command:?}");
        words
    }

    /// Only jsmpp has a parser for a receipt's text. The others give the TLVs.
    #[track_caller]
    fn expect_receipts(&self, mut ids: Vec<String>, state: State) {
        let mut receipts = Vec::from_iter(ids.iter().map(|_| self.ask(&["receive"])));
        receipts.sort();
        ids.sort();
        assert!(!ids.is_empty());
        for (receipt, id) in receipts.iter().zip(&ids) {
            assert_eq!(receipt[..2], ["receipt", id]);
            assert!(
                [state.word(), &state.code().to_string()].contains(&&*receipt[2]),
                "{receipt:?}"
            );
        }
    }

    #[track_caller]
    fn await_state(&self, id: &str, state: State) {
        until(&format!("a query to say {state:?}"), || {
            (self.expect(&["query", id], Status::OK) == [state.code().to_string()]).then_some(())
        });
    }
}
