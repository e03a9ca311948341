//! What a supplier sends: receipts and MOs.

use catalogue::Supplier;
use edge::{Origin, clip};
use proto::Ids;
use proto::events::{Cause, Direction, State};
use proto::records::{self, Ending, Receipt};
use smpp::{Sm, Status, receipt};
use stream::Timestamp;

#[allow(clippy::large_enum_variant)]
pub enum Inbound {
    Receipt(records::Result),
    Mo(records::Part),
    /// A receipt that is not final, and so changes nothing.
    Progress,
    UnreadableReceipt,
    Refused(Status),
}

impl Inbound {
    pub fn read(sm: Sm, supplier: &Supplier, bind: u64, ids: &mut Ids, now: Timestamp) -> Self {
        if !receipt::is_receipt(&sm) {
            let origin = Origin {
                direction: Direction::Mo,
                account: &supplier.name,
                bind,
                profile: &supplier.profile,
            };
            let part = edge::intake(sm, origin, ids.next(now), now);
            return part.map_or_else(Self::Refused, Self::Mo);
        }
        let Some(parsed) = receipt::Receipt::parse(&sm) else {
            return Self::UnreadableReceipt;
        };
        let state = match parsed.state {
            receipt::State::Enroute | receipt::State::Accepted => return Self::Progress,
            receipt::State::Delivered => State::Delivered,
            receipt::State::Expired => State::Expired,
            receipt::State::Deleted => State::Deleted,
            receipt::State::Undeliverable => State::Undeliverable,
            receipt::State::Unknown => State::Unknown,
            receipt::State::Rejected => State::Rejected,
        };
        let ending = match state {
            State::Delivered => Ending::new(state, Cause::None, now),
            _ => {
                Ending { peer_error: clip(parsed.error), ..Ending::new(state, Cause::Network, now) }
            }
        };
        let receipt = Receipt {
            supplier: supplier.name.clone(),
            id: clip(parsed.id),
            text_id: parsed.text_id.map(clip),
            handset: sm.source.text.slice_ref(sms::number::normalise(&sm.source.text)),
            ending,
        };
        Self::Receipt(records::Result { kind: Some(records::result::Kind::Receipt(receipt)) })
    }
}
