//! Peers that depart from SMPP 3.4, or speak another version.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use tokio::io::AsyncWrite;

use super::*;
use crate::Socket;

fn speaking(dialect: Dialect) -> SessionConfig {
    SessionConfig { dialect, ..SessionConfig::default() }
}

/// A client that has been answered with this bind response, and the version that it bound with.
fn client_of(dialect: Dialect, response: &[u8]) -> (Rig, u8) {
    let (now, bind) = (Instant::now(), Bind::new(BindKind::Transceiver, "acme", "pw"));
    let mut rig = Rig { session: Session::client(speaking(dialect), bind, now), now };
    let version = rig.session.output().split()[HEADER_LEN + b"acme\0pw\0\0".len()];
    rig.feed(Command::BIND_TRANSCEIVER.response(), 0, 1, response);
    assert_eq!(rig.events(), [Event::Bound]);
    (rig, version)
}

fn sends_tlvs(rig: &mut Rig) -> bool {
    let sm = Sm { tlvs: vec![Tlv { tag: 0x1400, value: "x".into() }], ..Sm::default() };
    rig.session.output().clear();
    rig.session.send(rig.now, &sm, 1);
    rig.session.output()[HEADER_LEN..] != *EMPTY_SM
}

#[test]
fn a_clients_version_decides_its_tlvs_and_ids_unless_its_dialect_does() {
    for (version, is_old) in [(0x00, true), (0x33, true), (0x34, false), (0x50, false)] {
        let mut rig = Rig::accepting(BindKind::Transceiver, version);
        assert_eq!(rig.session.output().ends_with(b"SMSluice\0"), is_old);
        assert_eq!((sends_tlvs(&mut rig), rig.session.wants_short_ids()), (!is_old, is_old));

        rig.session.reconfigure(speaking(Dialect { version: Some(0x34), ..Dialect::COMMON }));
        assert_eq!((sends_tlvs(&mut rig), rig.session.wants_short_ids()), (true, false));
        rig.session.reconfigure(speaking(Dialect { short_ids: Some(!is_old), ..Dialect::COMMON }));
        assert_eq!(rig.session.wants_short_ids(), !is_old);
    }
}

#[test]
fn a_server_gets_no_tlvs_if_it_or_its_dialect_says_3_3() {
    for (version, response, expected) in [
        (None, &b"smsc"[..], (0x34, true)),
        (None, b"smsc\0\x02\x10\0\x01\x50", (0x34, true)),
        (None, b"smsc\0\x02\x10\0\x01\x33", (0x34, false)),
        (Some(0x33), b"", (0x33, false)),
        (Some(0x50), b"smsc\0", (0x50, true)),
    ] {
        let (mut rig, bound_with) = client_of(Dialect { version, ..Dialect::COMMON }, response);
        assert_eq!((bound_with, sends_tlvs(&mut rig)), expected, "{version:?} {response:?}");
    }
}

#[test]
fn error_responses_have_their_empty_fields_for_a_peer_that_needs_them() {
    let mut rig = Rig::server();
    rig.session.reconfigure(speaking(Dialect { error_body: true, ..Dialect::COMMON }));
    rig.feed(SUBMIT, 0, 2, EMPTY_SM);
    let request = rig.take_message();
    rig.session.respond(request, Err(Status::THROTTLED));
    assert_eq!(rig.session.output().split(), b"\0\0\0\x11\x80\0\0\x04\0\0\0\x58\0\0\0\x02\0"[..]);
    for (command, fields) in [
        (Command::QUERY_SM, 4),
        (Command::SUBMIT_MULTI, 2),
        (Command::CANCEL_SM, 0),
        (Command(0x110), 0),
    ] {
        rig.feed(command, 0, 3, b"");
        rig.events();
        assert_eq!(rig.session.output().split()[HEADER_LEN..], vec![0; fields], "{command}");
    }
}

#[test]
fn every_command_that_we_do_not_serve_is_refused_and_the_bind_stays() {
    let unserved = [0x007, 0x021, 0x111, 0x112, 0x113];
    for (mut rig, misdirected) in [(Rig::server(), &[5][..]), (Rig::client(), &[1, 2, 3, 4, 8, 9])]
    {
        for command in unserved.iter().chain(misdirected).copied().map(Command) {
            rig.feed(command, 0, 7, EMPTY_SM);
            assert_eq!(rig.events(), []);
            assert_eq!(rig.written(), [(command.response(), Status::INVALID_COMMAND_ID, 7)]);
        }
        // These have no response of their own.
        for command in [Command::OUTBIND, Command(0x110), Command(0x0001_0200), Command(0)] {
            rig.feed(command, 0, 7, b"smsc\0pw\0");
            assert_eq!(rig.events(), []);
            assert_eq!(rig.written(), [(NACK, Status::INVALID_COMMAND_ID, 7)]);
        }
        assert!(rig.session.is_bound());
    }
}

#[test]
fn a_query_or_a_cancel_needs_a_bind_that_may_submit() {
    for command in [Command::QUERY_SM, Command::CANCEL_SM] {
        for mut rig in [Rig::unbound_server(), Rig::accepting(BindKind::Receiver, VERSION_3_4)] {
            rig.written();
            rig.feed(command, 0, 5, EMPTY_SM);
            assert_eq!(rig.events(), []);
            assert_eq!(rig.written(), [(command.response(), Status::INVALID_BIND_STATE, 5)]);
        }
    }
}

#[test]
fn the_end_of_a_pdu_ends_its_last_string() {
    let mut rig = Rig::unbound_server();
    rig.feed(Command::BIND_TRANSMITTER, 0, 1, b"acme\0pw\0\0\x34\0\0");
    assert!(matches!(rig.events()[..], [Event::BindRequested(_)]));
    rig.session.accept_bind();
    rig.feed(Command::QUERY_SM, 0, 2, b"7001\0\x05\0Acme");
    assert!(
        matches!(&rig.events()[..], [Event::Query { query, .. }] if query.source.text == "Acme")
    );
}

#[test]
fn a_message_crosses_as_data_sm_either_way_with_its_text_and_validity() {
    let (short_message, validity_period) = ("Hi".into(), "000000020000000R".into());
    let sent = Sm { short_message, validity_period, data_coding: 3, ..Sm::default() };
    for (mut from, mut to) in [(Rig::client(), Rig::server()), (Rig::server(), Rig::client())] {
        from.session.reconfigure(speaking(Dialect { data_sm: true, ..Dialect::COMMON }));
        from.session.send(from.now, &sent, 1);
        *to.session.input() = from.session.output().split();
        let [Event::Message { request, sm }] = &to.events()[..] else { panic!("no message") };
        assert_eq!(request.command, Command::DATA_SM);
        let payload = Tlv { tag: Tlv::MESSAGE_PAYLOAD, value: "Hi".into() };
        assert_eq!(*sm, Sm { short_message: "".into(), tlvs: vec![payload], ..sent.clone() });
        to.session.respond(*request, Ok(b"7"));
        *from.session.input() = to.session.output().split();
        assert_eq!(from.events(), [accepted(1, "7")]);
    }
}

#[test]
fn data_sm_is_not_used_where_it_would_lose_a_field_or_is_unknown() {
    let silent = Sm { protocol_id: 0x40, ..Sm::default() };
    for (version, sm) in [(VERSION_3_4, silent), (0x33, Sm::default())] {
        let mut rig = Rig::accepting(BindKind::Receiver, version);
        rig.session.reconfigure(speaking(Dialect { data_sm: true, ..Dialect::COMMON }));
        rig.session.send(rig.now, &sm, 1);
        assert_eq!(rig.written()[1].0, DELIVER);
    }
}

#[test]
fn a_response_of_another_kind_does_not_end_a_message() {
    let mut rig = Rig::client();
    let sequence = rig.send(1);
    for command in [Command::QUERY_SM, Command::CANCEL_SM, PROBE] {
        rig.feed(command.response(), 0, sequence, b"7\0\0\x02\0");
    }
    assert_eq!((rig.events(), rig.session.in_flight()), (vec![], 1));
}

#[test]
fn a_malformed_mo_or_a_stray_nack_is_reported_at_most_once_a_minute() {
    let mut rig = Rig::client();
    let mut fault = |wait: u32, command, body: &[u8]| {
        rig.now += SECOND * wait;
        rig.feed(command, 1, 0, body);
        assert_eq!(rig.events(), []);
        rig.session.take_fault().map(|fault| fault.to_string())
    };
    let overrun = [&EMPTY_SM[..16], b"\x10only 8 b"].concat();
    let refusal = "refused its deliver_sm with ESME_RINVMSGLEN (0x01)";
    assert_eq!(fault(0, DELIVER, &overrun).as_deref(), Some(refusal));
    assert_eq!(fault(59, NACK, b""), None);
    assert!(fault(1, NACK, b"").unwrap().starts_with("its generic_nack with ESME_RINVMSGLEN"));
}

#[test]
fn a_frame_may_be_long_only_once_its_peer_has_bound() {
    let length = 60_000_u32;
    let closed = Event::Closed(CloseReason::BadFrame { length });
    for (mut rig, expected) in [(Rig::unbound_server(), vec![closed]), (Rig::server(), vec![])] {
        rig.session.input().extend_from_slice(&length.to_be_bytes());
        assert_eq!(rig.events(), expected);
    }
}

#[test]
fn a_message_too_long_for_a_frame_leaves_nothing_in_the_output() {
    let mut rig = Rig::client();
    let tlvs = vec![Tlv { tag: 0x1400, value: vec![0; 35_825].into() }; 2];
    rig.session.send(rig.now, &Sm { tlvs, ..Sm::default() }, 1);
    assert_eq!(rig.events(), [refused(1, Status::INVALID_MESSAGE_LENGTH)]);
    assert!(rig.session.output().is_empty());
}

#[test]
fn a_probe_is_answered_while_the_window_is_full_and_responses_are_owed() {
    let mut rig = Rig::server();
    (0..10).for_each(|tag| _ = rig.send(tag));
    rig.feed(SUBMIT, 0, 2, EMPTY_SM);
    rig.feed(PROBE, 0, 3, b"");
    assert!(matches!(rig.events()[..], [Event::Message { .. }]));
    assert_eq!(rig.written(), [(PROBE.response(), Status::OK, 3)]);
}

#[test]
fn a_peer_that_keeps_writing_but_never_reads_is_dropped() {
    let (mut rig, (mut peer, ours)) = (Rig::server(), tokio::io::duplex(1 << 15));
    let (mut socket, cx) = (Socket::over(ours), &mut Context::from_waker(Waker::noop()));
    let probes = b"\0\0\0\x10\0\0\0\x15\0\0\0\0\0\0\0\x01".repeat(1024);
    let events = (0..120).flat_map(|_| {
        let _ = Pin::new(&mut peer).poll_write(cx, &probes);
        socket.read(cx, &mut rig.session);
        rig.now += SECOND;
        let events = rig.events();
        socket.write(cx, &mut rig.session);
        events
    });
    assert_eq!(Vec::from_iter(events), [Event::Closed(CloseReason::TimedOut)]);
}

#[test]
fn a_client_sends_no_probe_before_it_is_bound() {
    let mut rig = Rig::unbound_client();
    let config = SessionConfig { enquire_link_interval: SECOND, ..SessionConfig::default() };
    rig.session.reconfigure(config);
    assert_eq!(rig.wait(10), [Event::Closed(CloseReason::BindTimedOut)]);
    assert_eq!(rig.written(), []);
}

#[test]
fn each_direction_has_its_own_sequence_numbers() {
    let mut rig = Rig::client();
    let sequence = rig.send(1);
    rig.feed(DELIVER, 0, sequence, EMPTY_SM);
    assert_eq!((rig.take_message().sequence(), rig.session.in_flight()), (sequence, 1));
}

#[test]
fn a_tap_sees_every_frame_in_order_from_the_bind_on() {
    struct Log(Arc<Mutex<Vec<String>>>);
    impl Tap for Log {
        fn see(&mut self, way: Way, frame: &[u8]) {
            let command = crate::describe::describe(frame, way, false).command;
            self.0.lock().unwrap().push(format!("{way:?} {command}"));
        }
    }
    let (now, bind) = (Instant::now(), Bind::new(BindKind::Transmitter, "acme", "pw"));
    let mut rig = Rig { session: Session::client(SessionConfig::default(), bind, now), now };
    let log = Arc::default();
    rig.session.set_tap(Box::new(Log(Arc::clone(&log))));
    rig.feed(Command::BIND_TRANSMITTER.response(), 0, 1, b"");
    rig.events();
    rig.send(1);
    rig.wait(30);
    rig.session.input().extend_from_slice(b"HTTP/1.1");
    rig.events();
    assert_eq!(
        log.lock().unwrap().join(", "),
        "Sent bind_transmitter, Received bind_transmitter_resp, Sent submit_sm, \
         Sent enquire_link, Received not_smpp, Sent generic_nack"
    );
}
