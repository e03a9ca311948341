//! What every stage does with a message.

use stream::Timestamp;

use crate::events::{Cause, Direction, Event, Kind, State};
use crate::records::{Content, Ending, Handle, Header, Message, Method, Tlv};

impl Message {
    /// The header with the addresses that the customer knows.
    pub fn submitted(&self) -> &Header {
        self.rewriting.as_ref().map_or(&self.header, |it| &it.submitted)
    }

    /// What its route adds to every part.
    pub fn added_tlvs(&self) -> &[Tlv] {
        self.rewriting.as_ref().map_or(&[], |it| &it.tlvs)
    }

    /// The SMS that it makes, once it is fitted. A peer that gets it whole does the cutting.
    pub fn parts_on_air(&self) -> usize {
        match (&self.contents[..], self.header.method()) {
            ([whole], Method::Payload) => {
                sms::count(self.header.alphabet(), &whole.segment()).unwrap_or(1)
            }
            (parts, _) => parts.len(),
        }
    }

    /// The parts that its supplier charges for, if it has taken this many PDUs.
    pub fn parts_in(&self, pdus: usize) -> usize {
        pdus * self.parts_within.unwrap_or(1) as usize
    }

    /// The message's next event. The message counts it, so the message must be passed on or kept.
    pub fn event(&mut self, kind: Kind, state: State, now: Timestamp) -> Event {
        self.events += 1;
        let tells_expiry = kind == Kind::Accepted && self.direction() == Direction::Mt;
        Event {
            message_id: self.id.into(),
            sequence: self.events,
            time: now.0,
            kind: kind.into(),
            direction: self.direction,
            customer: self.customer.clone(),
            supplier: self.supplier.clone(),
            source: text(&self.submitted().source),
            destination: text(&self.submitted().destination),
            accepted_at: self.accepted_at,
            expires_at: if tells_expiry { self.expires_at } else { 0 },
            state: state.into(),
            ..Event::default()
        }
    }

    /// An event that tells how the message ended.
    pub fn ending_event(&mut self, kind: Kind, ending: &Ending, now: Timestamp) -> Event {
        let event = self.event(kind, ending.state(), now);
        Event { cause: ending.cause, peer_error: text(&ending.peer_error), ..event }
    }
}

impl Ending {
    pub fn new(state: State, cause: Cause, at: Timestamp) -> Self {
        Self { state: state.into(), cause: cause.into(), at: at.0, ..Self::default() }
    }

    pub fn is_success(&self) -> bool {
        matches!(self.state(), State::Delivered | State::Sent)
    }
}

impl Handle {
    /// The registered_delivery bit that asks for the supplier's intermediate receipts.
    pub const INTERMEDIATE: u32 = 0x10;
    /// Ours: asks for an intermediate SENT when the supplier has taken every part.
    pub const SENT_NOTICE: u32 = 0x100;
    /// Ours: asks for `Ending::supplier_id` in its deliveries.
    pub const SUPPLIER_ID: u32 = 0x200;

    pub fn asks(&self, bit: u32) -> bool {
        self.registered_delivery & bit != 0
    }

    /// The id as the customer knows it, from `self.id.hex()`.
    pub fn spell<'a>(&self, hex: &'a [u8; 32]) -> &'a [u8] {
        if self.is_short() { &hex[24..] } else { hex }
    }

    /// Whether its registered_delivery asks for a receipt of this final ending.
    pub fn wants(&self, ending: &Ending) -> bool {
        match self.registered_delivery & 3 {
            0 => false,
            1 => true,
            2 => !ending.is_success(),
            _ => ending.is_success(),
        }
    }
}

impl Content {
    pub fn segment(&self) -> sms::Segment {
        sms::Segment { elements: self.elements.clone(), body: self.body.clone() }
    }
}

fn text(bytes: &[u8]) -> String {
    // Nearly all are valid, and the strict check is the quicker.
    String::from_utf8(bytes.into()).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
}
