//! Receipts and MOs as deliver_sm.

use catalogue::Profile;
use edge::Pdu;
use proto::events::State;
use proto::records::{Delivery, Ending};
use smpp::receipt::{self, Report};
use stream::Timestamp;

pub fn pdu_count(Delivery { message, ending, .. }: &Delivery) -> usize {
    if ending.is_some() { message.handles.len() } else { message.contents.len() }
}

/// An intermediate receipt gets one try, since another could land after the final one.
pub fn is_intermediate(delivery: &Delivery) -> bool {
    delivery.ending.as_ref().is_some_and(Ending::is_intermediate)
}

pub fn state_of(state: State) -> receipt::State {
    match state {
        State::Sent => receipt::State::Accepted,
        State::Delivered => receipt::State::Delivered,
        State::Undeliverable => receipt::State::Undeliverable,
        State::Expired => receipt::State::Expired,
        State::Rejected => receipt::State::Rejected,
        State::Deleted => receipt::State::Deleted,
        State::Pending => receipt::State::Enroute,
        State::Unknown | State::Unspecified => receipt::State::Unknown,
    }
}

/// The PDUs that the customer has not yet taken.
pub fn pdus(
    Delivery { message, ending, tries, .. }: &Delivery,
    profile: &Profile,
    now: Timestamp,
) -> Vec<Pdu> {
    if ending.is_none() && edge::needs_refit(message, tries, profile) {
        return Vec::new();
    }
    let Some(ending) = ending else { return edge::pdus(message, tries, profile, now) };
    let state = state_of(ending.state());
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
        let (source, destination) = edge::addresses(message.submitted(), profile);
        let mut sm = report.to_sm(source, destination);
        // ACCEPTD may be this id's last word.
        if !ending.is_intermediate() {
            sm.esm_class = receipt::DELIVERY_RECEIPT;
        }
        Pdu { index, sm }
    });
    receipts.collect()
}

#[cfg(test)]
mod tests {
    use proto::events::Cause;
    use proto::records::{Handle, Id};
    use smpp::receipt::Fields;

    use super::*;

    fn receipt(state: State, is_intermediate: bool, is_short: bool) -> smpp::Sm {
        let (now, id) = (Timestamp(1), Id { high: 1, low: 0xAB12_CD34 });
        let ending = Ending::new(state, Cause::None, now);
        let ending = Some(Ending { is_intermediate: Some(is_intermediate), ..ending });
        let mut delivery = Delivery { ending, ..Delivery::default() };
        delivery.message.handles.push(Handle { id, is_short: Some(is_short), ..Handle::default() });
        pdus(&delivery, &Profile::default(), now).remove(0).sm
    }

    #[test]
    fn esm_class_tells_an_intermediate_receipt_from_a_final_one() {
        for (state, is_intermediate, esm_class, word) in [
            (State::Pending, true, 0x20, "ENROUTE"),
            (State::Sent, true, 0x20, "ACCEPTD"),
            (State::Sent, false, 0x04, "ACCEPTD"),
        ] {
            let sm = receipt(state, is_intermediate, false);
            assert_eq!((sm.esm_class, Fields::parse(&sm).unwrap().word), (esm_class, word.into()));
        }
    }

    #[test]
    fn a_short_id_is_just_as_short_in_its_receipt() {
        let fields = Fields::parse(&receipt(State::Delivered, false, true)).unwrap();
        assert_eq!([fields.text_id, fields.tlv_id], ["ab12cd34"; 2]);
    }
}
