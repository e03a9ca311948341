mod backpressure;
mod quirks;

use super::*;
use crate::codec::{self, Frame, HEADER_LEN, Header};
use crate::{Cancel, Query, Sm, Tlv};

const SECOND: Duration = Duration::from_secs(1);
const NACK: Command = Command::GENERIC_NACK;
const SUBMIT: Command = Command::SUBMIT_SM;
const DELIVER: Command = Command::DELIVER_SM;
const UNBIND: Command = Command::UNBIND;
const PROBE: Command = Command::ENQUIRE_LINK;
/// The body of a message with every field empty.
const EMPTY_SM: &[u8] = &[0; 17];

/// A session whose peer is the test.
struct Rig {
    session: Session<u8>,
    now: Instant,
}

impl Rig {
    fn unbound_server() -> Self {
        let now = Instant::now();
        Self { session: Session::server(SessionConfig::default(), now), now }
    }

    fn unbound_client() -> Self {
        let (now, bind) = (Instant::now(), Bind::new(BindKind::Transceiver, "acme", "pw"));
        let mut rig = Self { session: Session::client(SessionConfig::default(), bind, now), now };
        assert_eq!(rig.written(), [(Command::BIND_TRANSCEIVER, Status::OK, 1)]);
        rig
    }

    /// Leaves the bind response in the output.
    fn accepting(kind: BindKind, version: u8) -> Self {
        let mut rig = Self::unbound_server();
        rig.feed(Command::bind(kind), 0, 1, &[b"acme\0pw\0\0", &[version, 0, 0, 0][..]].concat());
        assert!(matches!(rig.events()[..], [Event::BindRequested(_)]));
        rig.session.accept_bind();
        rig
    }

    fn server() -> Self {
        let mut rig = Self::accepting(BindKind::Transceiver, VERSION_3_4);
        rig.written();
        rig
    }

    fn client() -> Self {
        let mut rig = Self::unbound_client();
        rig.feed(Command::BIND_TRANSCEIVER.response(), 0, 1, b"smsc\0");
        assert_eq!(rig.events(), [Event::Bound]);
        rig
    }

    fn feed(&mut self, command: Command, status: u32, sequence: u32, body: &[u8]) {
        let header = Header { command, status: Status(status), sequence };
        encode::frame(self.session.input(), header, |out| out.extend_from_slice(body));
    }

    fn events(&mut self) -> Vec<Event<u8>> {
        std::iter::from_fn(|| self.session.poll_event(self.now)).collect()
    }

    /// Moves the clock to the next timer, which must be this far off.
    #[track_caller]
    fn wait(&mut self, seconds: u32) -> Vec<Event<u8>> {
        self.now += SECOND * seconds;
        assert_eq!(self.session.poll_timeout(), Some(self.now));
        self.events()
    }

    fn written(&mut self) -> Vec<(Command, Status, u32)> {
        let output = self.session.output().split();
        let (mut rest, mut headers) = (&output[..], Vec::new());
        while let Frame::Whole(header, body) = codec::frame(rest) {
            assert!(header.status == Status::OK || body.is_empty(), "an error has no body");
            headers.push((header.command, header.status, header.sequence));
            rest = &rest[HEADER_LEN + body.len()..];
        }
        headers
    }

    /// Sends a message and returns its sequence number.
    fn send(&mut self, tag: u8) -> u32 {
        self.session.send(self.now, &Sm::default(), tag);
        self.written().last().unwrap().2
    }

    fn take_message(&mut self) -> Request {
        match self.session.poll_event(self.now) {
            Some(Event::Message { request, .. }) => request,
            other => panic!("expected a message, got {other:?}"),
        }
    }
}

fn accepted(tag: u8, id: &'static str) -> Event<u8> {
    Event::Answered { tag, answer: Answer::Accepted { message_id: id.into() } }
}

fn refused(tag: u8, status: Status) -> Event<u8> {
    Event::Answered { tag, answer: Answer::Refused(status) }
}

fn unanswered(tag: u8) -> Event<u8> {
    Event::Answered { tag, answer: Answer::Unanswered }
}

#[test]
fn pdus_behind_a_bind_wait_for_the_decision() {
    let mut rig = Rig::unbound_server();
    rig.feed(Command::BIND_TRANSMITTER, 0, 1, b"acme\0pw\0\0\x34\0\0\0");
    rig.feed(SUBMIT, 0, 2, EMPTY_SM);
    let bind = Bind::new(BindKind::Transmitter, "acme", "pw");
    assert_eq!(rig.events(), [Event::BindRequested(bind)]);
    rig.session.accept_bind();
    assert!(rig.session.output().ends_with(b"SMSluice\0\x02\x10\0\x01\x34"));
    assert_eq!(rig.take_message().sequence(), 2);
    assert_eq!(rig.session.room(), 0, "a transmitter takes no deliveries");
}

#[test]
fn a_refused_or_malformed_bind_is_answered_and_closes() {
    for (body, status) in [
        (&b"acme\0pw\0\0\x34\0\0\0"[..], Status::INVALID_PASSWORD),
        (b"acme\0pw", Status::INVALID_COMMAND_LENGTH),
    ] {
        let mut rig = Rig::unbound_server();
        rig.feed(Command::BIND_RECEIVER, 0, 9, body);
        let mut events = rig.events();
        rig.session.refuse_bind(Status::INVALID_PASSWORD);
        events.extend(rig.events());
        assert_eq!(events.last(), Some(&Event::Closed(CloseReason::BindRefused(status))));
        assert_eq!(rig.written(), [(Command::BIND_RECEIVER.response(), status, 9)]);
        assert_eq!(rig.session.poll_timeout(), None);
    }
}

#[test]
fn a_bind_refusal_is_read_in_any_form() {
    let response = Command::BIND_TRANSCEIVER.response();
    for (command, body) in
        [(response, &b""[..]), (response, b"\0"), (response, b"x\0"), (NACK, b"")]
    {
        let mut rig = Rig::unbound_client();
        rig.feed(command, 0x05, 1, body);
        assert_eq!(rig.events(), [Event::Closed(CloseReason::BindRefused(Status::ALREADY_BOUND))]);
    }
}

#[test]
fn a_delivery_in_the_same_read_as_the_bind_response_is_taken() {
    let mut rig = Rig::unbound_client();
    rig.feed(Command::BIND_TRANSCEIVER.response(), 0, 1, b"smsc\0\x14\0\0\0\x02\x10\0\x01\x33");
    rig.feed(DELIVER, 0, 1, EMPTY_SM);
    assert!(matches!(rig.events()[..], [Event::Bound, Event::Message { .. }]));
    assert_eq!(rig.session.peer_version(), 0x33);
}

#[test]
fn an_early_probe_is_answered_but_the_bind_deadline_stands() {
    let mut rig = Rig::unbound_server();
    rig.now += SECOND * 9;
    rig.feed(PROBE, 0, 4, b"");
    assert_eq!(rig.events(), []);
    assert_eq!(rig.wait(1), [Event::Closed(CloseReason::BindTimedOut)]);
    assert_eq!(rig.written(), [(PROBE.response(), Status::OK, 4)]);
}

#[test]
fn a_submit_before_the_bind_or_on_a_receiver_is_refused() {
    for mut rig in [Rig::unbound_server(), Rig::accepting(BindKind::Receiver, VERSION_3_4)] {
        rig.written();
        rig.feed(SUBMIT, 0, 5, EMPTY_SM);
        assert_eq!(rig.events(), []);
        assert_eq!(rig.written(), [(SUBMIT.response(), Status::INVALID_BIND_STATE, 5)]);
    }
}

#[test]
fn bad_requests_are_answered_and_the_session_stays_bound() {
    let mut rig = Rig::server();
    let overrun = [&EMPTY_SM[..16], b"\x10only 8 b"].concat();
    for (command, body, response, status) in [
        (SUBMIT, &overrun[..], SUBMIT.response(), Status::INVALID_MESSAGE_LENGTH),
        (SUBMIT, b"no nul", SUBMIT.response(), Status::INVALID_COMMAND_LENGTH),
        (Command(0x110), b"x", NACK, Status::INVALID_COMMAND_ID),
        (Command::QUERY_SM, b"", Command::QUERY_SM.response(), Status::INVALID_COMMAND_LENGTH),
        (DELIVER, EMPTY_SM, DELIVER.response(), Status::INVALID_COMMAND_ID),
        (Command::BIND_RECEIVER, b"", Command::BIND_RECEIVER.response(), Status::ALREADY_BOUND),
    ] {
        rig.feed(command, 0, 7, body);
        rig.feed(SUBMIT, 0, 8, EMPTY_SM);
        assert_eq!(rig.take_message().sequence(), 8);
        assert_eq!(rig.written(), [(response, status, 7)]);
    }
    assert_eq!(rig.session.protocol_errors(), 6);
}

#[test]
fn alerts_and_stray_responses_get_no_reply() {
    let mut rig = Rig::client();
    for command in [Command::ALERT_NOTIFICATION, NACK, SUBMIT.response(), UNBIND.response()] {
        rig.feed(command, 3, 0, b"");
    }
    assert_eq!((rig.events(), rig.written()), (vec![], vec![]));
}

#[test]
fn an_impossible_length_gets_a_nack_and_closes() {
    for start in [*b"HTTP", [0xF0, 0, 0, 0x11], [0, 0, 0, 15]] {
        let mut rig = Rig::server();
        rig.session.input().extend_from_slice(&start);
        let length = u32::from_be_bytes(start);
        assert_eq!(rig.events(), [Event::Closed(CloseReason::BadFrame { length })]);
        assert_eq!(rig.written(), [(NACK, Status::INVALID_COMMAND_LENGTH, 0)]);
    }
}

#[test]
fn a_pdu_may_arrive_a_byte_at_a_time() {
    let mut rig = Rig::server();
    rig.feed(SUBMIT, 0, 2, EMPTY_SM);
    for byte in rig.session.input().split() {
        assert_eq!(rig.events(), []);
        rig.session.input().extend_from_slice(&[byte]);
    }
    assert_eq!(rig.take_message().sequence(), 2);
}

#[test]
fn any_sequence_number_is_echoed_in_a_response_of_the_same_kind() {
    let mut rig = Rig::server();
    for (command, sequence) in [(SUBMIT, 0), (SUBMIT, 7), (SUBMIT, 7), (Command::DATA_SM, !0)] {
        rig.feed(command, 0, sequence, EMPTY_SM);
        let request = rig.take_message();
        rig.session.respond(request, Ok(b"id"));
        assert!(rig.session.output().ends_with(b"id\0"));
        assert_eq!(rig.written(), [(command.response(), Status::OK, sequence)]);
    }
}

#[test]
fn the_status_decides_an_answer_whatever_its_body() {
    for (mut rig, response) in [(Rig::client(), SUBMIT), (Rig::server(), DELIVER)] {
        let with_tlv = ("7\0\x04\x28\0\x01\x50", "7");
        for (body, id) in [("", ""), ("\0", ""), ("7001", "7001"), ("991\0\0\0", "991"), with_tlv] {
            let (first, second) = (rig.send(1), rig.send(2));
            rig.feed(response.response(), 0x0B, second, body.as_bytes());
            rig.feed(response.response(), 0, first, body.as_bytes());
            assert_eq!(rig.events(), [refused(2, Status::INVALID_DESTINATION), accepted(1, id)]);
        }
    }
}

#[test]
fn a_nack_refuses_its_message_and_frees_the_slot() {
    let mut rig = Rig::client();
    let sequences: Vec<u32> = (0..10).map(|tag| rig.send(tag)).collect();
    assert_eq!(rig.session.room(), 0);
    rig.feed(NACK, 0x58, sequences[3], b"");
    rig.feed(NACK, 0, sequences[4], b"");
    assert_eq!(rig.events(), [refused(3, Status::THROTTLED), refused(4, Status::UNKNOWN_ERROR)]);
    assert_eq!(rig.session.room(), 2);
}

#[test]
fn a_message_that_cannot_be_encoded_is_refused_unsent() {
    let mut rig = Rig::client();
    rig.session.send(rig.now, &Sm { short_message: vec![0; 256].into(), ..Sm::default() }, 1);
    assert_eq!(rig.wait(0), [refused(1, Status::INVALID_MESSAGE_LENGTH)]);
    assert_eq!(rig.written(), []);
}

#[test]
fn an_old_peer_gets_no_tlvs_and_no_message_that_needs_one() {
    let mut rig = Rig::accepting(BindKind::Receiver, 0x33);
    assert!(rig.session.output().split().ends_with(b"SMSluice\0"));
    for tag in [Tlv::MESSAGE_STATE, Tlv::MESSAGE_PAYLOAD, Tlv::SAR_MSG_REF_NUM] {
        let sm = Sm { tlvs: vec![Tlv { tag, value: "x".into() }], ..Sm::default() };
        rig.session.send(rig.now, &sm, 1);
    }
    assert_eq!(&rig.session.output()[HEADER_LEN..], EMPTY_SM);
    assert_eq!(rig.events(), [1, 1].map(|tag| refused(tag, Status::TLV_NOT_ALLOWED)));
}

#[test]
fn a_silent_peer_is_probed_past_a_full_window_and_then_dropped() {
    let mut rig = Rig::client();
    (0..10).for_each(|tag| _ = rig.send(tag));
    assert_eq!(rig.wait(30), []);
    assert_eq!(rig.written(), [(PROBE, Status::OK, 12)]);
    let ending = (0..10).map(unanswered).chain([Event::Closed(CloseReason::Stalled)]);
    assert_eq!(rig.wait(30), Vec::from_iter(ending));
}

#[test]
fn a_message_that_timed_out_keeps_its_slot_until_the_peer_is_past_it() {
    let mut rig = Rig::client();
    rig.send(1);
    rig.wait(30);
    assert_eq!((rig.wait(30), rig.session.room()), (vec![unanswered(1)], 9));
    let later = rig.send(2);
    rig.feed(SUBMIT.response(), 0, later, b"7\0");
    assert_eq!((rig.events(), rig.session.room()), (vec![accepted(2, "7")], 10));
}

#[test]
fn a_peer_that_answers_no_probe_is_dropped() {
    let mut rig = Rig::client();
    assert_eq!(rig.wait(30), []);
    assert_eq!(rig.wait(60), [Event::Closed(CloseReason::TimedOut)]);
}

#[test]
fn an_answer_after_the_timeout_is_not_a_second_event() {
    let mut rig = Rig::client();
    let sequence = rig.send(1);
    rig.now += SECOND * 60;
    assert_eq!(rig.events(), [unanswered(1)]);
    rig.feed(SUBMIT.response(), 0, sequence, b"7\0");
    assert_eq!(rig.events(), []);
}

#[test]
fn no_timer_fires_for_an_answer_that_waits_in_the_input_or_the_socket() {
    let mut rig = Rig::client();
    let (_, second, first) = (rig.send(3), rig.send(2), rig.send(1));
    rig.wait(30);
    rig.feed(SUBMIT.response(), 0, first, b"7\0");
    rig.session.behind = true;
    rig.now += SECOND * 600;
    assert_eq!(rig.events(), [accepted(1, "7")]);
    rig.feed(SUBMIT.response(), 0, second, b"8\0");
    assert_eq!(rig.events(), [accepted(2, "8")]);
    assert_eq!(rig.wait(1), [unanswered(3)], "a backlog cannot stop the clock for long");
}

#[test]
fn unbind_waits_for_answers_and_owed_responses() {
    let mut rig = Rig::client();
    let sequence = rig.send(1);
    rig.feed(DELIVER, 0, 70, EMPTY_SM);
    let request = rig.take_message();
    rig.session.unbind(rig.now);
    rig.feed(SUBMIT.response(), 0, sequence, b"7\0");
    assert_eq!((rig.events(), rig.written()), (vec![accepted(1, "7")], vec![]));
    assert_eq!(rig.session.room(), 0);
    rig.session.respond(request, Ok(b""));
    assert_eq!(rig.written(), [(DELIVER.response(), Status::OK, 70), (UNBIND, Status::OK, 3)]);

    rig.feed(DELIVER, 0, 71, EMPTY_SM);
    let crossed = rig.take_message();
    rig.session.respond(crossed, Err(Status::TRY_LATER));
    assert_eq!(rig.written(), [(DELIVER.response(), Status::TRY_LATER, 71)]);
    rig.feed(UNBIND.response(), 0, 3, b"");
    assert_eq!(rig.events(), [Event::Closed(CloseReason::Unbound)]);
}

#[test]
fn unbind_gives_up_on_a_silent_peer() {
    let mut rig = Rig::client();
    rig.send(1);
    rig.session.unbind(rig.now);
    assert_eq!(rig.wait(60), [unanswered(1)]);
    assert_eq!(rig.wait(10), [Event::Closed(CloseReason::UnbindTimedOut)]);
}

#[test]
fn owed_responses_go_out_before_unbind_resp() {
    let mut rig = Rig::server();
    rig.feed(SUBMIT, 0, 2, EMPTY_SM);
    rig.feed(UNBIND, 0, 3, b"");
    let request = rig.take_message();
    assert_eq!((rig.events(), rig.written()), (vec![], vec![]));
    rig.session.respond(request, Ok(b"7"));
    let expected = [(SUBMIT.response(), Status::OK, 2), (UNBIND.response(), Status::OK, 3)];
    assert_eq!(rig.written(), expected);
    assert_eq!(rig.wait(0), [Event::Closed(CloseReason::Unbound)]);
}

#[test]
fn a_peer_that_unbinds_has_a_moment_to_answer_what_crossed() {
    let mut rig = Rig::server();
    let (first, _) = (rig.send(1), rig.send(2));
    rig.feed(UNBIND, 0, 3, b"");
    rig.feed(DELIVER.response(), 0, first, b"\0");
    assert_eq!(rig.events(), [accepted(1, "")]);
    assert_eq!(rig.wait(1), [unanswered(2), Event::Closed(CloseReason::Unbound)]);
}

#[test]
fn after_a_half_close_messages_are_still_delivered_and_answered() {
    let mut rig = Rig::server();
    rig.send(1);
    rig.feed(SUBMIT, 0, 2, EMPTY_SM);
    rig.session.end_input(CloseReason::PeerClosed);
    let request = rig.take_message();
    assert_eq!(rig.events(), [unanswered(1)]);
    rig.session.respond(request, Ok(b"7"));
    assert_eq!(rig.written(), [(SUBMIT.response(), Status::OK, 2)]);
    assert_eq!(rig.events(), [Event::Closed(CloseReason::PeerClosed)]);
}

#[test]
fn whatever_the_peer_does_each_message_is_answered_once_before_the_close() {
    let commands = [SUBMIT, DELIVER, Command::DATA_SM, PROBE, Command::BIND_RECEIVER, Command(0)];
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rig = if rng.bool() { Rig::client() } else { Rig::server() };
        let (mut sent, mut events) = (0, Vec::new());
        for _ in 0..100 {
            let command = rng.choice(commands).unwrap();
            match rng.u8(..100) {
                0 => rig.session.unbind(rig.now),
                1 => rig.session.end_input(CloseReason::PeerClosed),
                2 => rig.feed(UNBIND, 0, 1, b""),
                3..10 => rig.now += SECOND * rng.u32(..40),
                10..25 => rig.feed(command, 0, 1, &EMPTY_SM[rng.usize(..2)..]),
                25..60 => rig.feed(command.response(), rng.u32(..2), rng.u32(..20), b""),
                60..85 if rig.session.room() > 0 => {
                    rig.session.send(rig.now, &Sm::default(), sent);
                    sent += 1;
                }
                _ => events.extend(rig.events()),
            }
        }
        rig.session.abort(CloseReason::Aborted("the test is over"));
        events.extend(rig.events());
        assert!(matches!(events.pop(), Some(Event::Closed(_))), "seed {seed}");
        let mut tags = Vec::from_iter(events.iter().filter_map(|event| match event {
            Event::Answered { tag, .. } => Some(*tag),
            Event::Closed(_) => panic!("closed twice, seed {seed}"),
            _ => None,
        }));
        tags.sort_unstable();
        assert_eq!(tags, Vec::from_iter(0..sent), "seed {seed}");
    }
}

#[test]
fn a_late_answer_comes_once_with_the_tag_that_awaits_it() {
    let mut rig = Rig::client();
    let sequence = rig.send(1);
    assert!(!rig.session.await_late(8), "nothing has timed out");
    rig.now += SECOND * 60;
    assert_eq!(rig.session.poll_event(rig.now), Some(unanswered(1)));
    assert!(rig.session.await_late(9));
    let later = rig.send(2);
    for sequence in [later, sequence, sequence] {
        rig.feed(SUBMIT.response(), 0, sequence, b"7\0");
    }
    let late = Event::Late { tag: 9, answer: Answer::Accepted { message_id: "7".into() } };
    assert_eq!(rig.events(), [accepted(2, "7"), late]);
}

#[test]
fn a_query_and_a_cancel_cross_to_the_server_and_their_answers_come_back() {
    let (mut client, mut server) = (Rig::client(), Rig::server());
    let source = crate::Address { ton: 5, npi: 0, text: "Acme".into() };
    let asked = Query { message_id: "7".into(), source: source.clone() };
    let recalled = Cancel { message_id: "8".into(), source, ..Cancel::default() };
    client.session.query(client.now, &asked, 1);
    client.session.cancel(client.now, &recalled, 2);
    server.session.input().unsplit(client.session.output().split());
    let [Event::Query { request: first, query }, Event::Cancel { request: second, cancel }] =
        &server.events()[..]
    else {
        panic!("expected a query and a cancel");
    };
    assert_eq!((query, cancel), (&asked, &recalled));

    let final_date = "270301120000000+".into();
    let report = QueryReport { message_id: "7".into(), final_date, state: 5, error: 1 };
    server.session.respond_to_query(*first, Ok(&report));
    assert_eq!(&server.session.output()[HEADER_LEN..], b"7\x00270301120000000+\0\x05\x01");
    server.session.respond(*second, Ok(b"8"));
    assert!(server.session.output().ends_with(b"\x80\0\0\x08\0\0\0\0\0\0\0\x03"));
    client.session.input().unsplit(server.session.output().split());
    assert_eq!(client.events(), [Event::Found { tag: 1, report }, accepted(2, "")]);
}
