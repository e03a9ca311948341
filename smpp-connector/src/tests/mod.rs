//! The link and the outbox together, against a supplier in memory.

mod failover;
mod link;
mod losses;
mod statuses;

use std::time::Duration;

use catalogue::{Catalogue, Current};
use edge::Now;
use proto::events::{Cause, Kind, State};
use proto::records::result::Kind as ResultKind;
use proto::records::{self, Attempt, Content, Header, Message, Outbound};
use proto::topics::{EVENTS, OUTBOUND, RESULTS};
use smpp::{Event, Request, Session, SessionConfig, Sm, Status};
use stream::{Address, Driver, Signal, Topology};
use view::View;

use crate::link::Link;

const ADDRESS: Address = Address { node: 1, port: 1 };
const STEP: Duration = Duration::from_millis(5);
const SECOND: Duration = Duration::from_secs(1);

type Reply = Result<&'static [u8], Status>;

struct Submit {
    bind: usize,
    request: Request,
    sm: Sm,
    at: Duration,
}

struct Rig {
    view: View,
    driver: Driver,
    link: Link,
    now: Now,
    peers: Vec<Option<Session<()>>>,
    submits: Vec<Submit>,
    answers: Vec<smpp::Answer>,
    /// The engine neither stores nor answers.
    is_cut_off: bool,
    /// The supplier takes no connection.
    is_refusing: bool,
}

impl Rig {
    fn new(keys: &str) -> Self {
        let text = format!(
            "[suppliers.carrier]\naddress = 'localhost:1'\nsystem_id = 'us'\npassword = 'pw'\n{keys}\n\
             [suppliers.spare]\naddress = 'localhost:2'\nsystem_id = 'us'\npassword = 'pw'\n\
             [suppliers.last]\naddress = 'localhost:3'\nsystem_id = 'us'\npassword = 'pw'\n\
             [[routes]]\nprefixes = ['44']\nsuppliers = ['carrier']"
        );
        let view = View::from(Current::new(Catalogue::parse(&text).unwrap()));
        let supplier = view.catalogue.load().supplier("carrier").unwrap().clone();
        let shared = view.clone();
        let topology = Topology::default().stage(&OUTBOUND, move || crate::stage(shared.clone()));
        let now = Now { wall: Driver::START, ..Now::read() };
        let link = Link::new(supplier, &view, ADDRESS, 4 * SECOND, now);
        let peers = link.binds.iter().map(|_| None).collect();
        let (submits, answers) = Default::default();
        Self {
            view,
            driver: Driver::new(topology),
            link,
            now,
            peers,
            submits,
            answers,
            is_cut_off: false,
            is_refusing: false,
        }
    }

    fn send(&mut self, parts: u32) {
        self.send_to("carrier", "447700900123", parts);
    }

    fn send_to(&mut self, supplier: &str, destination: &'static str, parts: u32) {
        let mut outbound = self.with_choice(parts);
        outbound.message.supplier = supplier.into();
        outbound.message.fallbacks.clear();
        outbound.message.header.destination = destination.into();
        self.offer(outbound);
    }

    /// A message for `carrier`, or else `spare` or `last`.
    fn with_choice(&self, parts: u32) -> Outbound {
        let destination = "447700900123".into();
        let content = |index| Content { index, body: "text".into(), ..Content::default() };
        let message = Message {
            id: proto::Ids::default().next(self.now.wall),
            supplier: "carrier".into(),
            fallbacks: vec!["spare".into(), "last".into()],
            expires_at: (self.now.wall + 60 * SECOND).0,
            header: Header { destination, ..Header::default() },
            contents: (1..=parts).map(content).collect(),
            reference: 7,
            ..Message::default()
        };
        Outbound { message, ..Outbound::default() }
    }

    fn offer(&mut self, outbound: Outbound) {
        self.driver.send(&OUTBOUND, outbound.message.supplier.as_bytes(), &outbound);
    }

    fn wait(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / STEP.as_millis() {
            self.now = self.now + STEP;
            self.driver.advance(STEP);
            self.link.turn(self.now, self.peers.iter().any(Option::is_some));
            let mut out = std::mem::take(&mut self.link.out);
            if !self.is_cut_off {
                self.link.signal(Signal::Stored(self.driver.apply(&mut out)));
                for note in self.driver.take_notes(ADDRESS) {
                    self.link.signal(Signal::Note(note));
                }
            }
            (0..self.peers.len()).for_each(|index| self.exchange(index));
        }
    }

    /// Waits, and answers each new submit at once.
    fn serve(&mut self, time: Duration, mut reply: impl FnMut(&Submit) -> Reply) {
        for _ in 0..time.as_millis() / STEP.as_millis() {
            let answered = self.submits.len();
            self.wait(STEP);
            for submit in answered..self.submits.len() {
                self.answer(submit, reply(&self.submits[submit]));
            }
        }
    }

    fn exchange(&mut self, index: usize) {
        let (now, is_serving) = (self.now.instant, self.link.is_serving());
        let bind = &mut self.link.binds[index];
        let (Some(ours), Some(peer)) = (&mut bind.session, &mut self.peers[index]) else {
            let is_due = is_serving && now >= bind.reconnect_at;
            if is_due && self.is_refusing {
                bind.failed("refused", now);
            } else if is_due {
                bind.connected(&self.link.supplier, now);
                self.peers[index] = Some(Session::server(SessionConfig::default(), now));
            }
            return;
        };
        peer.input().unsplit(ours.output().split());
        while let Some(event) = peer.poll_event(now) {
            match event {
                Event::BindRequested(_) => peer.accept_bind(),
                Event::Message { request, sm } => {
                    let at = self.now.wall.since(Driver::START);
                    self.submits.push(Submit { bind: index, request, sm, at });
                }
                Event::Answered { answer, .. } => self.answers.push(answer),
                _ => {}
            }
        }
        ours.input().unsplit(peer.output().split());
        if ours.is_over() {
            (bind.session, self.peers[index]) = (None, None);
        }
    }

    fn answer(&mut self, submit: usize, outcome: Result<&[u8], Status>) {
        let Submit { bind, request, .. } = self.submits[submit];
        self.peers[bind].as_mut().unwrap().respond(request, outcome);
    }

    /// The reference and index of each part submitted.
    fn parts(&self) -> Vec<[u8; 2]> {
        self.submits.iter().map(|it| [it.sm.short_message[3], it.sm.short_message[5]]).collect()
    }

    fn events(&mut self) -> Vec<proto::events::Event> {
        self.driver.take_published(&EVENTS)
    }

    /// Of the attempts that have failed.
    fn endings(&mut self) -> Vec<(State, Cause)> {
        let failures = self.attempts().into_iter().filter_map(|attempt| attempt.failure);
        failures.map(|ending| (ending.state(), ending.cause())).collect()
    }

    fn attempts(&mut self) -> Vec<Attempt> {
        let attempt = |result: records::Result| match result.kind {
            Some(ResultKind::Attempt(attempt)) => attempt,
            other => panic!("not an attempt: {other:?}"),
        };
        self.driver.take(&RESULTS).into_iter().map(attempt).collect()
    }
}
