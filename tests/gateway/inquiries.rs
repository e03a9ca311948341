//! query_sm and cancel_sm, and the times that a customer sets.

use std::fs;
use std::io::Read;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use smpp::receipt::State;
use smpp::{BindKind, Sm, Status};

use crate::harness::wire::{BIND_RECEIVER, BIND_TRANSMITTER, RESPONSE, SUBMIT_SM, Wire};
use crate::harness::{
    Carrier, Client, Engine, HANDSET, PASSWORD, SENDER, long_text, single, start,
    start_without_supplier, udh_part, until,
};

on_both_engines!(
    a_query_follows_a_message_from_its_response_to_its_end,
    a_waiting_message_is_cancelled_by_its_customer_alone,
);

const QUERY_SM: u32 = 0x03;
const CANCEL_SM: u32 = 0x08;
const ENROUTE: Result<State, Status> = Ok(State::Enroute);
const OTHER: &str = "customers.other.password = 's3cret'";

/// A transmitter that spells its PDUs out.
pub struct Asker(Wire);

impl Asker {
    pub fn bind(gateway: SocketAddr, name: &str) -> Self {
        Self::bind_as(gateway, name, 0x34)
    }

    fn bind_as(gateway: SocketAddr, name: &str, version: u8) -> Self {
        let mut wire = Wire::connect(gateway);
        let body = format!("{name}\0{PASSWORD}\0\0{}\0\0\0", char::from(version));
        assert_eq!(wire.ask(BIND_TRANSMITTER, body.as_bytes()), Status::OK);
        Self(wire)
    }

    /// Returns the short id.
    pub fn submit_as_version_3_3(gateway: SocketAddr) -> String {
        let submit = format!("\0\0\0{SENDER}\0\x01\x01{HANDSET}\0\0\0\0\0\0\0\0\0\0\x02Hi");
        let mut response =
            Self::bind_as(gateway, "acme", 0x33).ask(SUBMIT_SM, submit.as_bytes()).unwrap();
        assert_eq!(response.pop(), Some(0));
        String::from_utf8(response).unwrap()
    }

    /// The body of the response.
    #[track_caller]
    fn ask(&mut self, command: u32, body: &[u8]) -> Result<Vec<u8>, Status> {
        self.0.write(command, 7, body);
        let mut words = [[0; 4]; 4];
        self.0.0.read_exact(words.as_flattened_mut()).unwrap();
        let [length, response, status, sequence] = words.map(u32::from_be_bytes);
        assert_eq!((response, sequence), (command | RESPONSE, 7));
        let mut body = vec![0; length as usize - 16];
        self.0.0.read_exact(&mut body).unwrap();
        if status == 0 { Ok(body) } else { Err(Status(status)) }
    }

    /// The state and the error code.
    #[track_caller]
    fn report(&mut self, id: &[u8]) -> Result<(State, u8), Status> {
        let body = self.ask(QUERY_SM, &[id, b"\0\0\0\0"].concat())?;
        let rest = body.strip_prefix(id).expect("the id comes back as it was asked");
        let [0, final_date @ .., 0, state, error] = rest else { panic!("{body:?}") };
        let state = State::from_code(*state).unwrap();
        assert_eq!(final_date.len(), if state == State::Enroute { 0 } else { 16 });
        Ok((state, *error))
    }

    #[track_caller]
    pub fn query(&mut self, id: &[u8]) -> Result<State, Status> {
        self.report(id).map(|(state, _)| state)
    }

    /// Fails if the message is anything but on its way meanwhile. Returns the error code.
    #[track_caller]
    pub fn await_state(&mut self, id: &[u8], state: State) -> u8 {
        let end = until("a final state", || {
            Some(self.report(id).unwrap()).filter(|(state, _)| *state != State::Enroute)
        });
        assert_eq!(end.0, state);
        end.1
    }

    #[track_caller]
    pub fn cancel(&mut self, id: &[u8]) -> Result<(), Status> {
        let addresses = format!("\0\0\0{SENDER}\0\0\0{HANDSET}\0");
        let body = self.ask(CANCEL_SM, &[b"\0", id, addresses.as_bytes()].concat())?;
        assert_eq!(body, b"");
        Ok(())
    }

    /// On a slow machine, Kafka's stages may be further behind than one cancel waits for.
    #[track_caller]
    fn cancel_at_once(&mut self, id: &[u8], engine: &Engine) -> Result<(), Status> {
        until("a cancel to reach its message", || match (self.cancel(id), engine) {
            (Err(Status::CANCEL_FAILED), Engine::Kafka(_)) => None,
            (answer, _) => Some(answer),
        })
    }
}

fn scheduled(text: &str, relative: &'static str) -> Sm {
    Sm { schedule_delivery_time: relative.into(), ..single(text) }
}

fn a_query_follows_a_message_from_its_response_to_its_end(engine: Engine) {
    let (carrier, mut gateway) = start(engine, OTHER);
    let (acme, mut asker) = (gateway.transceiver(), Asker::bind(gateway.address(), "acme"));
    carrier.hold_receipts();
    let first = acme.submit(&udh_part(9, 1, 2, "Hello, "));
    assert_eq!(asker.query(&first), ENROUTE, "its group is still open");
    let repeat = acme.submit(&udh_part(9, 1, 2, "Hello, "));
    let second = acme.submit(&udh_part(9, 2, 2, "world"));
    assert_eq!(asker.query(&second), ENROUTE);
    carrier.until("both parts", |totals| totals.accepted == 2);
    assert_eq!(asker.query(&second), ENROUTE);
    assert_eq!(asker.cancel(&first), Err(Status::CANCEL_FAILED));
    carrier.release();
    acme.expect_delivered(&[first.clone(), repeat.clone(), second.clone()]);
    assert_eq!(asker.await_state(&second, State::Delivered), 0);
    assert_eq!(asker.query(&repeat), Ok(State::Delivered));

    let mut mistyped = first.to_vec();
    mistyped[31] = if mistyped[31] == b'0' { b'1' } else { b'0' };
    for id in [&mistyped[..], b"", b"nonsense", &[b'0'; 32], &[b'f'; 32]] {
        assert_eq!(asker.query(id), Err(Status::INVALID_MESSAGE_ID), "{id:?}");
    }
    let mut other = Asker::bind(gateway.address(), "other");
    assert_eq!(other.query(&first), Err(Status::INVALID_MESSAGE_ID));

    drop((acme, asker, other));
    gateway.stop();
    gateway.run();
    assert_eq!(Asker::bind(gateway.address(), "acme").query(&first), Ok(State::Delivered));
}

fn a_waiting_message_is_cancelled_by_its_customer_alone(engine: Engine) {
    let (port, gateway) = start_without_supplier(engine.clone(), OTHER);
    let (acme, mut asker) = (gateway.transceiver(), Asker::bind(gateway.address(), "acme"));
    let kept = acme.submit(&single("kept"));
    let mut other = Asker::bind(gateway.address(), "other");
    assert_eq!(other.cancel(&kept), Err(Status::INVALID_MESSAGE_ID));
    assert_eq!(asker.cancel(b""), Err(Status::CANCEL_FAILED), "by addresses alone");

    let long = acme.send(&long_text(3));
    assert_eq!(asker.cancel_at_once(&long[2], &engine), Ok(()));
    acme.expect_failed(&long, State::Deleted, "011");
    let later = acme.submit(&scheduled("next week", "000007000000000R"));
    assert_eq!(asker.cancel_at_once(&later, &engine), Ok(()));
    acme.expect_failed(std::slice::from_ref(&later), State::Deleted, "011");
    assert_eq!(asker.await_state(&later, State::Deleted), 11);
    assert_eq!(asker.cancel(&later), Ok(()), "a repeat gets the same answer");

    let carrier = Carrier::on(&port);
    acme.expect_delivered(std::slice::from_ref(&kept));
    assert_eq!(asker.cancel(&kept), Err(Status::CANCEL_FAILED));
    acme.expect_nothing_more();
    assert_eq!(carrier.texts(), ["kept", "marker"]);
}

#[test]
fn a_cancel_finds_a_message_that_was_rerouted() {
    let (_port, gateway) = start_without_supplier(Engine::Embedded, "");
    let acme = gateway.transceiver();
    let id = acme.submit(&single("Hi"));
    // The new supplier is no more up than the old, so the message waits there.
    let file = fs::read_to_string(gateway.dir().join("smsluice.toml")).unwrap();
    fs::write(gateway.dir().join("new.toml"), file.replace("carrier", "hub")).unwrap();
    gateway.command(&["apply", "new.toml"]).success();
    assert_eq!(gateway.event("rerouted")["supplier"], "hub");
    assert_eq!(Asker::bind(gateway.address(), "acme").cancel(&id), Ok(()));
    acme.expect_failed(&[id], State::Deleted, "011");
}

#[test]
fn a_short_id_is_queried_and_cancelled_like_a_whole_one() {
    let (_port, gateway) = start_without_supplier(Engine::Embedded, OTHER);
    let id = Asker::submit_as_version_3_3(gateway.address());
    let (mut old, id) = (Asker::bind_as(gateway.address(), "acme", 0x33), id.as_bytes());
    assert_eq!(id.len(), 8);
    assert_eq!(Asker::bind(gateway.address(), "other").cancel(id), Err(Status::INVALID_MESSAGE_ID));
    assert_eq!(old.query(id), ENROUTE);
    assert_eq!(old.cancel(id), Ok(()));
    old.await_state(id, State::Deleted);
}

#[test]
fn inquiries_that_wait_hold_up_no_submit_and_too_many_are_throttled() {
    let (_carrier, gateway) = start(Engine::Embedded, "");
    let open: Bytes = gateway.transceiver().submit(&udh_part(9, 1, 2, "Hello, "));
    let Asker(mut wire) = Asker::bind(gateway.address(), "acme");
    // Each waits for the rest of the message, which never comes.
    let cancel = [b"\0", &open[..], b"\0\0\0\0\0\0\0"].concat();
    (1..=257).for_each(|sequence| wire.write(CANCEL_SM, sequence, &cancel));
    let refused = wire.read();
    assert_eq!((refused.sequence, refused.status), (257, Status::THROTTLED));
    let submit = format!("\0\0\0{SENDER}\0\x01\x01{HANDSET}\0\0\0\0\0\0\0\0\0\0\x02Hi");
    assert_eq!(wire.ask(SUBMIT_SM, submit.as_bytes()), Status::OK);
    assert!((0..256).all(|_| wire.read().status == Status::CANCEL_FAILED));

    let mut receiver = Wire::connect(gateway.address());
    assert_eq!(receiver.bind(BIND_RECEIVER), Status::OK);
    assert_eq!(receiver.ask(CANCEL_SM, &cancel), Status::INVALID_BIND_STATE);
}

#[test]
fn a_message_leaves_at_its_scheduled_time_unless_its_validity_ends_first() {
    let (carrier, gateway) = start(Engine::Embedded, "");
    let acme: Client = gateway.bind(BindKind::Transceiver);
    let started = Instant::now();
    let soon = acme.submit(&scheduled("soon", "000000000002000R"));
    let never = scheduled("never", "000000010000000R");
    let never = acme.submit(&Sm { validity_period: "000000000001000R".into(), ..never });
    acme.expect_failed(std::slice::from_ref(&never), State::Expired, "003");
    assert_eq!(Asker::bind(gateway.address(), "acme").await_state(&never, State::Expired), 3);
    acme.expect_delivered(&[soon]);
    assert!(started.elapsed() >= Duration::from_millis(1990));
    assert_eq!(carrier.texts(), ["soon"]);
}
