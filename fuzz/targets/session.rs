//! A peer's bytes, the clock and the caller's moves, against a session in either role.

#![no_main]

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use smpp::describe::describe;
use smpp::{
    Bind, BindKind, CloseReason, Dialect, Event, Query, Request, Session, SessionConfig, Sm,
    Status, Tap, Way,
};

const RESPONSE: u32 = 0x8000_0000;
const BIND_TRANSCEIVER: u32 = 9;
const COMMANDS: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0x0B, 0x15, 0x21, 0x102, 0x103, 0x111];
const WINDOW: usize = 3;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut input = Unstructured::new(data);
    let Ok(mut run) = Run::begin(&mut input) else { return };
    while !input.is_empty() && run.step(&mut input).is_ok() {}
    run.end();
});

/// What the tap has seen.
#[derive(Default)]
struct Wire {
    sent: Vec<u8>,
    /// The sequence numbers of the requests that have had no response.
    unanswered: Vec<u32>,
}

struct Checker(Arc<Mutex<Wire>>);

impl Tap for Checker {
    fn see(&mut self, way: Way, frame: &[u8]) {
        let mut wire = self.0.lock().unwrap();
        let hidden = describe(frame, way, false);
        for (name, value) in hidden.fields.iter().chain(&describe(frame, way, true).fields) {
            assert!(name == "text" || value.bytes().all(|it| (b' '..=b'~').contains(&it)));
            assert!(name != "password" || value.bytes().all(|it| it == b'*'));
        }
        let word =
            |at: usize| frame.get(at..at + 4).map(|it| u32::from_be_bytes(it.try_into().unwrap()));
        let (is_response, sequence) = (word(4).is_some_and(|it| it >= RESPONSE), hidden.sequence);
        if way == Way::Received {
            // An impossible frame counts as a request with the number 0.
            wire.unanswered.extend((!is_response).then_some(sequence));
            return;
        }
        assert_eq!(word(0), Some(frame.len() as u32));
        assert!(hidden.fields.iter().all(|(name, _)| name != "malformed"), "we sent {hidden:?}");
        wire.sent.extend(frame);
        if is_response {
            let request = wire.unanswered.iter().position(|it| *it == sequence);
            wire.unanswered.swap_remove(request.expect("a response answers one request"));
        } else {
            assert!((1..RESPONSE).contains(&sequence));
        }
    }
}

struct Run {
    session: Session<u32>,
    now: Instant,
    wire: Arc<Mutex<Wire>>,
    tags: u32,
    in_flight: BTreeSet<u32>,
    awaited: BTreeSet<u32>,
    owed: Vec<Request>,
    /// What the peer last sent, which goes back to it.
    echo: Sm,
    is_closed: bool,
}

impl Run {
    fn begin(input: &mut Unstructured) -> Result<Self> {
        let (is_server, is_bound, error_body, data_sm) = input.arbitrary()?;
        let version = *input.choose(&[None, Some(0x33), Some(0x50)])?;
        let dialect = Dialect { version, error_body, data_sm, ..Dialect::COMMON };
        let config = SessionConfig { window: WINDOW, dialect, ..SessionConfig::default() };
        let now = Instant::now();
        let (mut session, opening) = if is_server {
            (Session::server(config, now), BIND_TRANSCEIVER)
        } else {
            let bind = Bind::new(BindKind::Transceiver, "acme", "pw");
            (Session::client(config, bind, now), BIND_TRANSCEIVER | RESPONSE)
        };
        let (wire, in_flight, awaited, owed, echo) = Default::default();
        session.set_tap(Box::new(Checker(Arc::clone(&wire))));
        let mut run =
            Self { session, now, wire, tags: 0, in_flight, awaited, owed, echo, is_closed: false };
        if is_bound {
            run.feed([opening, 0, 1], b"acme\0pw\0\0\x34\0\0\0");
            run.take_events();
        }
        Ok(run)
    }

    fn step(&mut self, input: &mut Unstructured) -> Result<()> {
        match input.int_in_range(0..=15)? {
            0 => self.session.input().extend_from_slice(chunk(input)?),
            1 => self.now += Duration::from_secs(input.int_in_range(0..=70)?),
            2 => self.session.unbind(self.now),
            3 => self.session.end_input(CloseReason::PeerClosed),
            4 | 5 => self.send(input.ratio(1, 8)?),
            6 => self.respond(input.arbitrary()?),
            7..=9 => self.take_events(),
            _ => {
                let command =
                    input.choose(&COMMANDS)? | if input.arbitrary()? { RESPONSE } else { 0 };
                let header = [command, input.int_in_range(0..=1)?, input.int_in_range(0..=15)?];
                self.feed(header, chunk(input)?);
            }
        }
        Ok(())
    }

    fn feed(&mut self, [command, status, sequence]: [u32; 3], body: &[u8]) {
        let header = [16 + body.len() as u32, command, status, sequence].map(u32::to_be_bytes);
        self.session.input().extend_from_slice(&[header.as_flattened(), body].concat());
    }

    fn send(&mut self, is_query: bool) {
        if self.session.room() == 0 {
            return;
        }
        self.tags += 1;
        self.in_flight.insert(self.tags);
        match is_query {
            true => self.session.query(self.now, &Query::default(), self.tags),
            false => self.session.send(self.now, &self.echo, self.tags),
        }
        assert!(self.in_flight.len() <= WINDOW);
    }

    fn respond(&mut self, accept: bool) {
        if let Some(request) = self.owed.pop() {
            self.session.respond(request, if accept { Ok(b"7") } else { Err(Status::THROTTLED) });
        }
    }

    fn take_events(&mut self) {
        while let Some(event) = self.session.poll_event(self.now) {
            assert!(!self.is_closed, "{event:?} after the close");
            match event {
                Event::BindRequested(bind) if bind.password == "pw" => self.session.accept_bind(),
                Event::BindRequested(_) => self.session.refuse_bind(Status::INVALID_PASSWORD),
                Event::Bound => {}
                Event::Message { request, sm } => {
                    self.owed.push(request);
                    self.echo = sm;
                }
                Event::Query { request, .. } => {
                    self.session.respond_to_query(request, Ok(&Default::default()));
                }
                Event::Cancel { request, .. } => self.owed.push(request),
                Event::Answered { tag, .. } | Event::Found { tag, .. } => {
                    assert!(self.in_flight.remove(&tag), "answered twice");
                    self.awaited.extend(self.session.await_late(tag).then_some(tag));
                }
                Event::Late { tag, .. } => assert!(self.awaited.remove(&tag)),
                Event::Closed(_) => self.is_closed = true,
            }
        }
        assert_eq!(self.session.in_flight(), self.in_flight.len());
        assert_eq!(self.session.owed(), self.owed.len());
        // A timer that is due now would spin the caller, and none at all would hang it.
        assert_eq!(self.session.poll_timeout().is_some_and(|at| at > self.now), !self.is_closed);
    }

    /// Silence must close any session, with every message answered.
    fn end(mut self) {
        for _ in 0..10 {
            self.take_events();
            self.now += Duration::from_secs(60);
        }
        assert!(self.is_closed && self.in_flight.is_empty());
        assert_eq!(self.session.output()[..], self.wire.lock().unwrap().sent);
    }
}

fn chunk<'a>(input: &mut Unstructured<'a>) -> Result<&'a [u8]> {
    let length = input.int_in_range(0..=400)?;
    input.bytes(input.len().min(length))
}
