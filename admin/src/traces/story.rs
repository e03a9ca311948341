//! One message, read back from its entries.

use catalogue::Catalogue;
use proto::events::{Cause, Direction, Event, Kind, State};
use proto::history::{Extra, Given};
use proto::journal::{Mark, entries};
use proto::records::{Ending, Handle, Id};

use super::query::place;
use super::trace::{ReceiptFate, Way};

/// A supplier's receipt.
pub struct Receipt {
    pub time: u64,
    pub part: u32,
    pub state: State,
    pub is_intermediate: bool,
    pub raw: String,
}

/// A part that the supplier took in a try that left others untaken.
pub struct Taken {
    pub time: u64,
    pub part: u32,
    pub supplier_id: String,
}

#[derive(Default)]
pub struct Story {
    pub id: Id,
    /// Made up, with no kind, for a message that history has yet to hear of.
    pub accepted: Event,
    /// In order of sequence, and then those outside the count.
    pub events: Vec<Event>,
    /// What all its entries say besides events.
    pub extra: Extra,
    pub receipts: Vec<Receipt>,
    /// In order of their parts.
    pub taken: Vec<Taken>,
    pub resent_at: Vec<u64>,
}

impl Story {
    /// `None` without the message's first event.
    pub fn read(span: u64, all: &[u8]) -> Option<Self> {
        let first = entries(all).find(|entry| entry.mark == Mark::Accepted)?;
        let id = first.slot.id(span, first.extra()?.tag() as u16);
        let mut story = Self { id, accepted: first.event(span)?, ..Self::default() };
        let of = |mark| entries(all).filter(move |entry| entry.mark == mark);
        story
            .events
            .extend(entries(all).filter(|it| it.mark.is_event()).flat_map(|it| it.event(span)));
        story.events.sort_by_key(|event| (event.sequence.wrapping_sub(1), event.time));
        for entry in of(Mark::Extra) {
            prost::Message::merge(&mut story.extra, entry.body()).ok()?;
        }
        let mut aliases =
            Vec::from_iter(of(Mark::Alias).flat_map(|it| it.extra()).flat_map(|it| it.given));
        aliases.sort_by_key(|it| it.id.as_ref().map(place));
        story.extra.given.append(&mut aliases);
        for (event, extra) in of(Mark::Taken).flat_map(|it| it.event(span).zip(it.extra())) {
            let supplier_id = event.supplier_ids.concat();
            story.taken.push(Taken { time: event.time, part: extra.part(), supplier_id });
        }
        story.taken.sort_by_key(|it| it.part);
        story.resent_at.extend(of(Mark::Resent).flat_map(|it| it.event(span)).map(|it| it.time));
        let receipts = of(Mark::Receipt).flat_map(|entry| entry.event(span).zip(entry.extra()));
        story.receipts = receipts.map(|(event, extra)| story.receipt(&event, &extra)).collect();
        story.receipts.sort_by_key(|it| (it.time, !it.is_intermediate, it.part));
        Some(story)
    }

    pub fn arriving(id: Id, customer: &str) -> Self {
        let accepted = Event {
            direction: Direction::Mt.into(),
            customer: customer.into(),
            accepted_at: id.time().0,
            state: State::Pending.into(),
            ..Event::default()
        };
        Self { id, accepted, ..Self::default() }
    }

    fn receipt(&self, event: &Event, extra: &Extra) -> Receipt {
        let mut raw = String::from_utf8_lossy(extra.raw()).into_owned();
        if extra.lacks_id() {
            let id = self.supplier_ids().nth((extra.part() as usize).wrapping_sub(1));
            raw = format!("id:{}{raw}", id.unwrap_or_default());
        }
        let (part, is_intermediate) = (extra.part(), extra.is_intermediate());
        Receipt { time: event.time, part, state: event.state(), is_intermediate, raw }
    }

    pub fn find(&self, kind: Kind) -> Option<&Event> {
        self.events.iter().rfind(|event| event.kind() == kind)
    }

    /// The event that says where the message stands.
    pub fn last_turn(&self) -> &Event {
        let last = || self.events.iter().rfind(|event| !is_about_receipts(event));
        self.find(Kind::Ended).or_else(last).unwrap_or(&self.accepted)
    }

    pub fn is_mo(&self) -> bool {
        self.accepted.direction() == Direction::Mo
    }

    /// An MO may find its owner late.
    pub fn customer(&self) -> &str {
        let named = self.events.iter().rfind(|event| !event.customer.is_empty());
        &named.unwrap_or(&self.accepted).customer
    }

    /// Of the parts that the supplier has taken.
    pub fn supplier_ids(&self) -> impl Iterator<Item = &str> {
        let all = self.find(Kind::Sent).into_iter().flat_map(|sent| &sent.supplier_ids);
        all.chain(self.taken_in_part().iter().map(|it| &it.supplier_id)).map(String::as_str)
    }

    /// Empty once the supplier has taken every part.
    pub fn taken_in_part(&self) -> &[Taken] {
        if self.find(Kind::Sent).is_some() { &[] } else { &self.taken }
    }

    /// When its supplier took it, if that supplier's final receipt is or was waited for in vain.
    pub fn lacks_receipt_since(&self) -> Option<u64> {
        let lacks = self.find(Kind::Ended).is_none_or(|it| it.cause() == Cause::NoReceipt);
        self.find(Kind::Sent).filter(|_| lacks).map(|sent| sent.time)
    }

    pub fn handles(&self) -> impl Iterator<Item = Handle> {
        self.extra.given.iter().map(|&Given { id, registered_delivery, is_short }| Handle {
            id: id.unwrap_or(self.id),
            registered_delivery,
            is_short,
        })
    }

    /// As the customer's receipts tell it.
    pub fn ending(&self) -> Option<Ending> {
        let ended = self.find(Kind::Ended)?;
        let asks_for_id = self.handles().any(|handle| handle.asks(Handle::SUPPLIER_ID));
        let supplier_id = self.supplier_ids().next().filter(|_| asks_for_id);
        Some(Ending {
            state: ended.state,
            cause: ended.cause,
            at: ended.time.saturating_sub(self.extra.ending_lead()),
            peer_error: ended.peer_error.clone().into(),
            supplier_id: supplier_id.map(|id| id.to_owned().into()),
            ..Ending::default()
        })
    }

    /// How its receipts reach the customer. `None` if they have nowhere to go.
    pub fn way(&self, catalogue: &Catalogue) -> Option<Way> {
        let customer = catalogue.customer(self.customer());
        let lacks_url = customer.is_some_and(|it| it.webhook.receipt_url.is_none());
        match &self.extra.callback {
            _ if self.is_mo() || self.events.is_empty() => None,
            None => Some(Way::Bind),
            Some(callback) if callback.url.is_empty() && lacks_url => None,
            Some(_) => Some(Way::Webhook),
        }
    }

    /// What has become of its final receipts. `None` for an MO, which has none.
    pub fn receipt_fate(&self, catalogue: &Catalogue) -> Option<ReceiptFate> {
        let ending = self.ending();
        let wants = |handle: Handle| match &ending {
            Some(ending) => handle.wants(ending),
            None => handle.registered_delivery & 3 != 0,
        };
        let last = self.events.iter().filter(|it| is_about_receipts(it)).max_by_key(|it| it.time);
        let is_latest = |event: &&Event| self.resent_at.iter().all(|at| *at <= event.time);
        Some(match last.filter(is_latest).map(Event::kind) {
            _ if self.is_mo() => return None,
            Some(Kind::ReceiptAcknowledged) => ReceiptFate::Acknowledged,
            Some(_) => ReceiptFate::Dropped,
            None if self.events.is_empty() => ReceiptFate::NotYet,
            None if self.way(catalogue).is_none() || !self.handles().any(wants) => {
                ReceiptFate::NotAsked
            }
            None if ending.is_none() => ReceiptFate::NotYet,
            None => ReceiptFate::Waiting,
        })
    }
}

fn is_about_receipts(event: &Event) -> bool {
    matches!(event.kind(), Kind::ReceiptAcknowledged | Kind::ReceiptDropped)
}
