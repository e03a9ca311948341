//! Receipts and MOs as deliver_sm.

use catalogue::Profile;
use edge::Pdu;
use proto::events::State;
use proto::records::Delivery;
use smpp::receipt::{self, Report};
use stream::Timestamp;

pub fn pdu_count(Delivery { message, ending, .. }: &Delivery) -> usize {
    if ending.is_some() { message.handles.len() } else { message.contents.len() }
}

/// The PDUs that the customer has not yet taken.
pub fn pdus(
    Delivery { message, ending, tries, .. }: &Delivery,
    profile: &Profile,
    now: Timestamp,
) -> Vec<Pdu> {
    let Some(ending) = ending else { return edge::pdus(message, tries, profile, now) };
    let state = match ending.state() {
        State::Sent => receipt::State::Accepted,
        State::Delivered => receipt::State::Delivered,
        State::Undeliverable => receipt::State::Undeliverable,
        State::Expired => receipt::State::Expired,
        State::Rejected => receipt::State::Rejected,
        State::Deleted => receipt::State::Deleted,
        State::Unknown | State::Pending | State::Unspecified => receipt::State::Unknown,
    };
    let untaken = message.handles.iter().zip(1..).filter(|(_, index)| !tries.taken.contains(index));
    let receipts = untaken.map(|(handle, index)| {
        let hex = handle.id.hex();
        let report = Report {
            id: handle.spell(&hex),
            state,
            error: ending.cause as u16,
            submitted_at_ms: message.accepted_at,
            done_at_ms: ending.at,
        };
        let (source, destination) = edge::addresses(&message.header);
        let mut sm = report.to_sm(source, destination);
        // Even ACCEPTD is this id's last word.
        sm.esm_class = receipt::DELIVERY_RECEIPT;
        Pdu { index, sm }
    });
    receipts.collect()
}
