//! What peers and the events topic have seen. It never looks inside the gateway.

use std::collections::BTreeMap;

use bytes::Bytes;
use proto::events::{Direction, Event, Kind, State};
use smpp::{Sm, receipt};

use crate::plan::Plan;
use crate::scene::{Account, Ms};
use crate::text::Text;

/// A receipt, as it reached a customer.
pub struct Seen {
    pub state: receipt::State,
    pub pipe: usize,
    pub is_taken: bool,
}

/// What became of one text.
#[derive(Default)]
pub struct Journey {
    /// How often each PDU was sent.
    pub sent: Vec<usize>,
    /// The id that each PDU was acknowledged with.
    pub ids: Vec<Option<Bytes>>,
    /// For each part, who took it and under which reference, each time.
    pub taken: Vec<Vec<(Account, Option<u8>)>>,
    /// The events of each message that it became, in the order of their commits.
    pub messages: BTreeMap<String, Vec<Event>>,
    /// Events that are outside any message's count.
    pub uncounted: Vec<Event>,
    pub receipts: BTreeMap<Bytes, Vec<Seen>>,
    /// Ids whose receipt came first on the very bind that gave them out.
    pub overtaken: Vec<Bytes>,
}

#[derive(Default)]
pub struct Usage {
    pub most_binds: usize,
    pub widest_window: usize,
    pub arrivals: Vec<Ms>,
    /// How many repeats the faults so far may cause.
    pub excused: usize,
}

pub struct Ledger {
    /// By text.
    pub journeys: Vec<Journey>,
    pub usage: BTreeMap<Account, Usage>,
    /// PDUs that are not as their text was sent.
    pub changed: Vec<(usize, Sm)>,
    /// The events that have no message.
    pub about_suppliers: Vec<Event>,
    pub refused_for_money: usize,
}

impl Ledger {
    pub fn new(plan: &Plan) -> Self {
        let journey = |text: &Text| Journey {
            sent: vec![0; text.pdus.len()],
            ids: vec![None; text.pdus.len()],
            taken: vec![Vec::new(); text.parts.len()],
            ..Journey::default()
        };
        let journeys = plan.texts.iter().map(journey).collect();
        let (usage, changed, about_suppliers) = Default::default();
        Self { journeys, usage, changed, about_suppliers, refused_for_money: 0 }
    }

    pub fn connected(&mut self, account: Account, binds: usize) {
        let usage = self.usage.entry(account).or_default();
        usage.most_binds = usage.most_binds.max(binds);
    }

    /// A PDU has reached a peer, which now owes `unanswered` responses on that bind.
    pub fn arrived(&mut self, account: Account, unanswered: usize, now: Ms) {
        let usage = self.usage.entry(account).or_default();
        usage.widest_window = usage.widest_window.max(unanswered);
        usage.arrivals.push(now);
    }

    pub fn excuse(&mut self, account: Account, repeats: usize) {
        self.usage.entry(account).or_default().excused += repeats;
    }

    /// A message that is larger than `max_unconfirmed` goes alone, and may repeat whole.
    pub fn excuse_unconfirmed(&mut self, account: Account, plan: &Plan) {
        let texts = plan.texts.iter().zip(&self.journeys);
        let sizes = texts.map(|(text, journey)| text.parts.len().max(journey.sent.iter().sum()));
        self.excuse(account, sizes.fold(plan.limits(account).max_unconfirmed, usize::max));
    }

    pub fn acknowledged(&mut self, text: usize, index: usize, id: Bytes, pipe: usize) {
        let journey = &mut self.journeys[text];
        if journey.receipts.get(&id).is_some_and(|seen| seen.iter().any(|it| it.pipe == pipe)) {
            journey.overtaken.push(id.clone());
        }
        journey.ids[index] = Some(id);
    }

    pub fn published(&mut self, event: Event) {
        if event.direction() == Direction::Unspecified && event.destination.is_empty() {
            return self.about_suppliers.push(event);
        }
        let is_mo = event.direction() == Direction::Mo;
        let handset = if is_mo { &event.source } else { &event.destination };
        let number = Text::number(handset.as_bytes()).expect("an event is about a handset of ours");
        let journey = &mut self.journeys[number];
        match event.sequence {
            0 => journey.uncounted.push(event),
            _ => journey.messages.entry(event.message_id.clone()).or_default().push(event),
        }
    }
}

impl Journey {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.messages.values().flatten().chain(&self.uncounted)
    }

    /// How many whole messages it became. A sender that repeats every PDU makes another.
    pub fn copies(&self, text: &Text) -> usize {
        let is_whole = |event: &&Event| event.parts as usize == text.pdus.len();
        self.events().filter(|event| event.kind() == Kind::Accepted).filter(is_whole).count()
    }

    /// Whether it became a message, and all of those have had their last events.
    pub fn is_over(&self, text: &Text) -> bool {
        let is_last = |event: &Event| match event.kind() {
            Kind::Ended => !text.wants_receipt(is_success(event.state())),
            kind => matches!(kind, Kind::ReceiptAcknowledged | Kind::ReceiptDropped),
        };
        !self.messages.is_empty() && self.messages.values().all(|events| events.iter().any(is_last))
    }
}

pub fn is_success(state: State) -> bool {
    matches!(state, State::Delivered | State::Sent)
}
