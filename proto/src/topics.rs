//! The topics, and the key that each is written under.

use stream::{Context, PublicTopic, Topic};

use crate::accounts::Movement;
use crate::alerts::Alert;
use crate::events::Event;
use crate::history::Journal;
use crate::journal;
use crate::records::{self, Delivery, Outbound, Part};
use crate::tally::{self, Tally};

/// To the stage that remembers idempotency keys, by customer and key.
pub const REQUESTS: Topic<records::KeyedRequest> = Topic::hashed("requests").intake();
/// To the assembler, under [`Part::key`].
pub const PARTS: Topic<Part> = Topic::hashed("parts").intake();
/// To the connector, by supplier.
pub const OUTBOUND: Topic<Outbound> = Topic::per_key("outbound").queued();
/// To the receipts stage, by supplier.
pub const RESULTS: Topic<records::Result> = Topic::hashed("results");
/// To the mailbox, by customer.
pub const DELIVERIES: Topic<Delivery> = Topic::hashed("deliveries").queued();
/// To the history stage, by the span of an id or by a short id. Nothing waits on its commits.
pub const JOURNAL: Topic<Journal> = Topic::hashed("journal").lazy();
/// To the accounts stage, by customer.
pub const ACCOUNTS: Topic<Movement> = Topic::hashed("accounts").lazy();
/// To the stage that keeps alerts, all under one key.
pub const ALERTS: Topic<Alert> = Topic::hashed("alerts").lazy();
/// To the stage that counts traffic, all under one key.
pub const TALLIES: Topic<Tally> = Topic::hashed("tallies").lazy();
/// To the stage that hands over billing records, all under one key.
pub const EXPORTS: Topic<crate::exports::Batches> = Topic::hashed("exports").lazy().queued();
/// For reporting, by message id.
pub const EVENTS: PublicTopic<Event> = PublicTopic::new("events");

/// Tells the world, history and the counts of traffic.
pub fn publish(cx: &mut Context, event: &Event) {
    journal::record(cx, event);
    tally::record(cx, event);
    cx.publish(&EVENTS, event.message_id.as_bytes(), event);
}

impl Alert {
    pub const KEY: &[u8] = b"alerts";

    pub fn emit(self, cx: &mut Context) {
        cx.emit_under(&ALERTS, Self::KEY, self);
    }
}

impl Outbound {
    pub fn emit(self, cx: &mut Context) {
        cx.emit(&OUTBOUND, |it| it.message.supplier.as_bytes(), self);
    }
}

impl Delivery {
    pub fn emit(self, cx: &mut Context) {
        cx.emit(&DELIVERIES, |it| it.message.customer.as_bytes(), self);
    }
}

impl records::result::Kind {
    pub fn emit(self, cx: &mut Context) {
        if let Self::Aliases(aliases) = &self {
            journal::note_aliases(cx, aliases);
        }
        cx.emit(&RESULTS, records::Result::key, records::Result { kind: Some(self) });
    }
}

impl records::Result {
    pub fn key(&self) -> &[u8] {
        use records::result::Kind::{Aliases, Attempt, Ended, Grouped, Receipt};
        match &self.kind {
            Some(Attempt(records::Attempt { message, .. }) | Aliases(message)) => {
                message.supplier.as_bytes()
            }
            Some(Receipt(receipt)) => receipt.supplier.as_bytes(),
            Some(Ended(ended)) => ended.first_supplier.as_bytes(),
            Some(Grouped(grouped)) => grouped.group.as_bytes(),
            None => &[],
        }
    }
}

impl Part {
    /// The same for all that goes to or comes from a handset.
    pub fn key(&self) -> Vec<u8> {
        let is_mo = self.direction() == crate::events::Direction::Mo;
        handset_key(if is_mo { &self.header.source } else { &self.header.destination }).into()
    }
}

/// The last six digits, which are the same in a number's national and international forms.
/// Opt-outs are stored by it, so it must never change.
pub fn handset_key(number: &[u8]) -> &[u8] {
    let number = sms::number::normalise(number);
    &number[number.len().saturating_sub(6)..]
}
