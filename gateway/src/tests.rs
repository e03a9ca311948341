//! A bind and the mailbox together, against a customer in memory.

mod limits;

use std::sync::Arc;
use std::time::{Duration, Instant};

use catalogue::{Catalogue, Current};
use edge::Now;
use proto::events::{Cause, Kind, State};
use proto::records::{self, Content, Delivery, Ending, Handle, Header, Message};
use proto::topics::{DELIVERIES, EVENTS, PARTS};
use smpp::receipt::Receipt;
use smpp::{Answer, BindKind, Event, Request, Session, SessionConfig, Sm, Status};
use stream::{Address, Driver, Signal, Topology};

use crate::accounts::{Accounts, Refusal};
use crate::bind::Bind;
use crate::door::Peer;

const ADDRESS: Address = Address { node: 1, port: 1 };
const STEP: Duration = Duration::from_millis(50);
const SECOND: Duration = Duration::from_secs(1);

fn catalogue(keys: &str) -> Catalogue {
    let route = "routes = [{ suppliers = ['carrier'] }]
                 suppliers.carrier = { address = 'a:1', system_id = 'us', password = 'pw' }";
    Catalogue::parse(&format!("{route}\n[customers.acme]\npassword = 'pw'\n{keys}")).unwrap()
}

fn peer() -> Peer {
    ([127, 0, 0, 1], 1).into()
}

struct Rig {
    accounts: Arc<Accounts>,
    catalogue: Current,
    driver: Driver,
    now: Now,
    bind: Bind,
    peer: Session<()>,
    /// Tickets whose records are stored, though the bind has not been told.
    stored: Vec<u64>,
    answers: Vec<Answer>,
    delivered: Vec<(Request, Sm)>,
}

impl Rig {
    fn new(keys: &str) -> Self {
        Self::binding(keys, smpp::Bind::new(BindKind::Transceiver, "acme", "pw"))
    }

    fn binding(keys: &str, request: smpp::Bind) -> Self {
        let catalogue = Current::new(catalogue(keys));
        let shared = catalogue.clone();
        let topology =
            Topology::default().stage(&DELIVERIES, move || crate::mailbox(shared.clone()));
        let now = Now { wall: Driver::START, ..Now::read() };
        let accounts = Accounts::new(catalogue.clone());
        let mut rig = Self {
            bind: Bind::new(accounts.clone(), peer(), ADDRESS, now),
            accounts,
            peer: Session::client(SessionConfig::default(), request, now.instant),
            catalogue,
            driver: Driver::new(topology),
            now,
            stored: Vec::new(),
            answers: Vec::new(),
            delivered: Vec::new(),
        };
        rig.wait(SECOND);
        rig
    }

    fn wait(&mut self, time: Duration) {
        for _ in 0..time.as_millis() / STEP.as_millis() {
            self.now = self.now + STEP;
            self.driver.advance(STEP);
            self.bind.session.input().unsplit(self.peer.output().split());
            self.bind.turn(self.now);
            self.stored.extend(self.driver.apply(&mut self.bind.out));
            for note in self.driver.take_notes(ADDRESS) {
                self.bind.signal(Signal::Note(note));
            }
            self.peer.input().unsplit(self.bind.session.output().split());
            while let Some(event) = self.peer.poll_event(self.now.instant) {
                match event {
                    Event::Message { request, sm } => self.delivered.push((request, sm)),
                    Event::Answered { answer, .. } => self.answers.push(answer),
                    _ => {}
                }
            }
        }
    }

    fn submit(&mut self) {
        let destination = smpp::Address { text: "447700900123".into(), ..Default::default() };
        self.peer.send(self.now.instant, &Sm { destination, ..Sm::default() }, ());
        self.wait(SECOND);
    }

    fn mail(&mut self, delivery: Delivery) {
        self.driver.send(&DELIVERIES, delivery.message.customer.as_bytes(), &delivery);
        self.wait(SECOND);
    }

    fn respond(&mut self, delivery: usize, outcome: Result<&[u8], Status>) {
        self.peer.respond(self.delivered[delivery].0, outcome);
    }

    fn events(&mut self) -> Vec<(Kind, Cause)> {
        self.driver.take_published(&EVENTS).iter().map(|it| (it.kind(), it.cause())).collect()
    }
}

fn receipts(handles: Vec<Handle>) -> Delivery {
    Delivery {
        message: Message { customer: "acme".into(), handles, events: 3, ..Message::default() },
        ending: Some(Ending::new(State::Delivered, Cause::None, Driver::START)),
        ..Delivery::default()
    }
}

fn handle(low: u64) -> Handle {
    Handle { id: records::Id { high: 0, low }, registered_delivery: 1, ..Handle::default() }
}

fn unowned_mo() -> Delivery {
    let destination = "70123".into();
    let message = Message {
        accepted_at: Driver::START.0,
        header: Header { destination, ..Header::default() },
        contents: vec![Content { index: 1, body: "hello".into(), ..Content::default() }],
        ..Message::default()
    };
    Delivery { message, ..Delivery::default() }
}

#[test]
fn a_submit_is_answered_only_once_stored_and_its_receipt_only_after_that() {
    let mut rig = Rig::new("");
    rig.submit();
    let handle = rig.driver.take(&PARTS)[0].handle;
    rig.mail(receipts(vec![handle]));
    assert_eq!((rig.answers.len(), rig.delivered.len()), (0, 0));

    rig.bind.signal(Signal::Stored(rig.stored.clone()));
    rig.wait(SECOND);
    let message_id = Receipt::parse(&rig.delivered[0].1).unwrap().id;
    assert_eq!(message_id[..], handle.id.hex());
    assert_eq!(rig.answers, [Answer::Accepted { message_id }]);
}

#[test]
fn a_submit_that_cannot_be_stored_gets_try_later() {
    let mut rig = Rig::new("");
    rig.submit();
    rig.bind.signal(Signal::Refused(rig.stored.clone()));
    rig.wait(SECOND);
    assert_eq!(rig.answers, [Answer::Refused(Status::QUEUE_FULL)]);
}

#[test]
fn a_customers_profile_names_the_status_on_which_it_tries_again() {
    let mut rig = Rig::new("profile.try_later_status = 0x58");
    rig.submit();
    rig.bind.signal(Signal::Refused(rig.stored.clone()));
    rig.wait(SECOND);
    assert_eq!(rig.answers, [Answer::Refused(Status::THROTTLED)]);
}

#[test]
fn a_stop_answers_what_it_has_taken_and_takes_no_more() {
    let mut rig = Rig::new("");
    rig.submit();
    rig.bind.stop(10 * SECOND, rig.now);
    rig.submit();
    rig.bind.signal(Signal::Stored(rig.stored.clone()));
    rig.wait(SECOND);
    assert!(matches!(
        rig.answers[..],
        [Answer::Refused(Status::QUEUE_FULL), Answer::Accepted { .. }]
    ));
    assert_eq!(rig.driver.take(&PARTS).len(), 1);
    rig.driver.drain();
    assert!(rig.bind.session.is_over() && rig.driver.is_drained());
}

#[test]
fn only_the_receipt_that_was_refused_comes_again() {
    let mut rig = Rig::new("");
    rig.mail(receipts(vec![handle(1), handle(2)]));
    rig.respond(0, Err(Status::PERMANENT_ERROR));
    rig.respond(1, Ok(b""));
    rig.wait(2 * SECOND);
    assert_eq!((rig.delivered.len(), rig.events()), (3, vec![]));
    assert_eq!(rig.delivered[2].1, rig.delivered[0].1);
    rig.respond(2, Ok(b""));
    rig.wait(2 * SECOND);
    assert_eq!(
        (rig.events(), rig.driver.rows()),
        (vec![(Kind::ReceiptAcknowledged, Cause::None)], 0)
    );
}

#[test]
fn the_customers_window_is_kept() {
    let mut rig = Rig::new("window = 3");
    (0..5).for_each(|low| rig.mail(receipts(vec![handle(low)])));
    assert_eq!(rig.delivered.len(), 3);
}

#[test]
fn the_end_of_retention_is_an_event() {
    let mut rig = Rig::new("retention = '5s'\nnumbers = ['70123']");
    rig.peer.unbind(rig.now.instant);
    rig.wait(SECOND);
    rig.mail(receipts(vec![handle(1)]));
    rig.mail(unowned_mo());
    rig.wait(6 * SECOND);
    assert_eq!(
        rig.events(),
        [(Kind::ReceiptDropped, Cause::None), (Kind::Ended, Cause::Retention)]
    );
}

#[test]
fn an_mo_that_nobody_owns_is_delivered_once_somebody_does() {
    let mut rig = Rig::new("");
    rig.mail(unowned_mo());
    assert!(rig.delivered.is_empty());
    rig.catalogue.replace(catalogue("numbers = ['70123']"));
    rig.wait(11 * SECOND);
    assert_eq!(rig.delivered[0].1.short_message, "hello");
}

#[test]
fn a_bind_needs_the_password_and_a_free_seat() {
    let accounts = Accounts::new(Current::new(catalogue("max_binds = 1")));
    let admit = |name, password| {
        accounts.admit(
            &mut peer(),
            &smpp::Bind::new(BindKind::Receiver, name, password),
            Instant::now(),
        )
    };
    assert_eq!(admit("Acme", "pw").err(), Some(Refusal::UnknownCustomer));
    assert_eq!(admit("acme", "pw2").err(), Some(Refusal::WrongPassword));
    let seat = admit("acme", "pw").unwrap();
    assert_eq!(admit("acme", "pw").err(), Some(Refusal::TooManyBinds));
    drop(seat);
    assert!(admit("acme", "pw").is_ok());
}

#[test]
fn a_bind_outlives_new_settings_but_not_a_new_password() {
    let mut rig = Rig::new("");
    rig.catalogue.replace(catalogue("rate = 1"));
    rig.wait(SECOND);
    assert!(rig.peer.is_bound());
    rig.catalogue.replace(Catalogue::parse("[customers.acme]\npassword = 'new'").unwrap());
    rig.wait(SECOND);
    assert!(rig.peer.is_over());
}

#[test]
fn binds_on_other_nodes_count_until_they_are_no_longer_reported() {
    let [here, there] = [(); 2].map(|()| Accounts::new(Current::new(catalogue("max_binds = 1"))));
    let request = smpp::Bind::new(BindKind::Receiver, "acme", "pw");
    let _seat = there.admit(&mut peer(), &request, Instant::now()).unwrap();
    here.hear(&there.report(SECOND));
    assert_eq!(
        here.admit(&mut peer(), &request, Instant::now()).err(),
        Some(Refusal::TooManyBinds)
    );
    here.hear([]);
    assert!(here.admit(&mut peer(), &request, Instant::now()).is_ok());
}

#[test]
fn nodes_share_a_customers_rate_by_what_it_offers_each() {
    for (offered, expected) in
        [([1000, 0], [100, 0]), ([1000, 20], [80, 20]), ([1000, 1000], [50, 50])]
    {
        let nodes = [(); 2].map(|()| Accounts::new(Current::new(catalogue("rate = 100"))));
        let request = smpp::Bind::new(BindKind::Transmitter, "acme", "pw");
        let seats =
            nodes.each_ref().map(|node| node.admit(&mut peer(), &request, Instant::now()).unwrap());
        let (start, mut taken) = (Now::read().instant, [0; 2]);
        for second in 0..6 {
            taken = [0, 1].map(|node| {
                let times = (0..offered[node])
                    .map(|n| start + second * SECOND + n * SECOND / offered[node]);
                times.filter(|now| seats[node].take_rate(1, *now).is_ok()).count()
            });
            let reports = nodes.each_ref().map(|node| node.report(SECOND));
            nodes[0].hear(&reports[1]);
            nodes[1].hear(&reports[0]);
        }
        assert!(taken.iter().zip(expected).all(|(got, want)| got.abs_diff(want) <= 1), "{taken:?}");
    }
}
