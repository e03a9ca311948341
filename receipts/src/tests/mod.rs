//! The rig that the receipts stage's tests share.

mod aliases;
mod charges;
mod folding;
mod groups;
mod ids;
mod journal;
mod matching;
mod progress;
mod property;
mod rates;

use std::time::Duration;

use catalogue::{Catalogue, Current};
use proto::events::{Cause, Event, Kind, State};
use proto::records::{
    self, Answer, Attempt, Delivery, Ending, Handle, Id, Message, Receipt, result,
};
use proto::topics::{DELIVERIES, EVENTS, RESULTS};
use stream::{Driver, Topology};

use crate::Receipts;

const CATALOGUE: &str = "
[suppliers]
carrier = { address = 'a:1', system_id = 's', password = 'pw', receipt_timeout = '30m' }
mute = { address = 'a:1', system_id = 's', password = 'pw', receipts = false }
slow = { address = 'a:1', system_id = 's', password = 'pw', rate = 1 }
";
const RECEIPT_TIMEOUT: u64 = 1800;
/// 255 parts are 26 default windows.
const PARKING: u64 = 26 * 60 + 120;
const VALIDITY: u64 = 3600;
const HANDSET: &str = "447700900123";

/// The catalogue with these keys in the carrier's profile.
fn catalogue(profile: &str) -> Catalogue {
    let keys = format!("'30m', profile = {{ {profile} }}");
    Catalogue::parse(&CATALOGUE.replace("'30m'", &keys)).unwrap()
}

struct Rig {
    driver: Driver,
    catalogue: Current,
}

impl Rig {
    fn new() -> Self {
        Self::with_profile("")
    }

    fn with_profile(profile: &str) -> Self {
        Self::with(Current::new(catalogue(profile)))
    }

    fn with(catalogue: Current) -> Self {
        let shared = catalogue.clone();
        let build = move || Receipts::new(shared.clone());
        Self { driver: Driver::new(Topology::default().stage(&RESULTS, build)), catalogue }
    }

    fn send(&mut self, kind: result::Kind) {
        let result = records::Result { kind: Some(kind) };
        self.driver.send(&RESULTS, result.key(), &result);
    }

    /// An attempt that has not closed. `ids` are the supplier's, for the parts from `first` on.
    fn attempt(&self, message: &Message, first: u32, ids: &[&str]) -> Attempt {
        let taken = ids.iter().zip(first..).map(|(id, index)| Answer {
            index,
            sent_at: self.driver.now().0,
            status: Some(0),
            message_id: id.to_string().into(),
        });
        Attempt { message: message.clone(), taken: taken.collect(), closed: false, failure: None }
    }

    fn progress(&mut self, message: &Message, first: u32, ids: &[&str]) {
        self.send(result::Kind::Attempt(self.attempt(message, first, ids)));
    }

    fn close(&mut self, message: &Message, first: u32, ids: &[&str]) {
        let attempt = Attempt { closed: true, ..self.attempt(message, first, ids) };
        self.send(result::Kind::Attempt(attempt));
    }

    fn receipt(&self, id: &str, state: State) -> Receipt {
        let cause = if matches!(state, State::Delivered | State::Sent) {
            Cause::None
        } else {
            Cause::Network
        };
        Receipt {
            supplier: "carrier".into(),
            tlv_id: id.to_owned().into(),
            text_id: id.to_owned().into(),
            is_at_odds: None,
            handset: HANDSET.into(),
            ending: Ending::new(state, cause, self.driver.now()),
        }
    }

    /// SENT stands for ACCEPTD, and PENDING for ENROUTE.
    fn intermediate(&self, id: &str, state: State) -> Receipt {
        let mut receipt = self.receipt(id, state);
        receipt.ending.is_intermediate = Some(true);
        receipt
    }

    fn offer(&mut self, receipt: Receipt) {
        self.send(result::Kind::Receipt(receipt));
    }

    fn report(&mut self, id: &str, state: State) {
        self.offer(self.receipt(id, state));
    }

    fn alias(&mut self, of: &Message, number: u64) {
        let aliases = Message { handles: vec![handle(number)], events: 0, ..of.clone() };
        self.send(result::Kind::Aliases(aliases));
    }

    fn wait(&mut self, seconds: u64) {
        self.driver.advance(Duration::from_secs(seconds));
    }

    fn restart(&mut self, seconds: u64) {
        self.driver.restart(Duration::from_secs(seconds));
    }

    fn events(&mut self) -> Vec<Event> {
        self.driver.take_published(&EVENTS)
    }

    fn kinds(&mut self) -> Vec<Kind> {
        self.events().iter().map(Event::kind).collect()
    }

    fn deliveries(&mut self) -> Vec<Delivery> {
        self.driver.take(&DELIVERIES)
    }

    /// Each id that got a receipt, with its state.
    fn told(&mut self) -> Vec<(u64, State)> {
        let mut told = Vec::new();
        for Delivery { message, ending, .. } in self.deliveries() {
            let state = ending.unwrap().state();
            told.extend(message.handles.iter().map(|handle| (handle.id.low, state)));
        }
        told
    }

    /// No more receipts come out, and no row stays.
    #[track_caller]
    fn assert_done(&mut self) {
        self.wait(VALIDITY + 3600);
        assert_eq!((self.told(), self.driver.rows()), (vec![], 0));
    }
}

fn handle(number: u64) -> Handle {
    Handle { id: Id { high: 0, low: number }, registered_delivery: 1, ..Handle::default() }
}

/// A message that was given these ids.
fn message(numbers: &[u64]) -> Message {
    let mut message = Message {
        id: handle(numbers[0]).id,
        customer: "acme".into(),
        supplier: "carrier".into(),
        expires_at: Driver::START.0 + VALIDITY * 1000,
        handles: numbers.iter().copied().map(handle).collect(),
        events: 1,
        ..Message::default()
    };
    message.header.destination = HANDSET.into();
    message
}

fn to(handset: &str, mut message: Message) -> Message {
    message.header.destination = handset.to_owned().into();
    message
}

/// A message with an id for each of these values of registered_delivery, which is also that id.
fn asking(modes: &[u64]) -> Message {
    let mut message = message(modes);
    message.handles.iter_mut().for_each(|handle| handle.registered_delivery = handle.id.low as u32);
    message
}
