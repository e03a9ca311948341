//! What a supplier sends: receipts and MOs.

use catalogue::Supplier;
use catalogue::profile::{Meaning, ReceiptProfile};
use edge::{Origin, clip};
use proto::Ids;
use proto::events::{Cause, Direction, State};
use proto::records::{self, Ending, Handle, Message, Receipt};
use smpp::receipt::{self, Fields};
use smpp::{Address, Sm, Status};
use sms::number;
use stream::Timestamp;

#[allow(clippy::large_enum_variant)]
pub enum Inbound {
    Receipt(records::Result),
    Mo(records::Part),
    UnreadableReceipt,
    Refused(Status),
}

impl Inbound {
    pub fn read(sm: Sm, supplier: &Supplier, bind: u64, ids: &mut Ids, now: Timestamp) -> Self {
        let (profile, is_flagged) = (&supplier.profile.receipts, receipt::is_receipt(&sm));
        let fields = (is_flagged || profile.by_text).then(|| Fields::parse(&sm)).flatten();
        if !is_flagged && fields.is_none() {
            let origin = Origin {
                direction: Direction::Mo,
                account: &supplier.name,
                bind,
                profile: &supplier.profile,
            };
            let part = edge::intake(sm, origin, ids.next(now), now);
            return part.map_or_else(Self::Refused, Self::Mo);
        }
        let Some(fields) = fields else { return Self::UnreadableReceipt };
        let (ending, is_at_odds) = ending(&fields, profile, now);
        let (raw, echo_at) = fields.raw(&sm, is_at_odds);
        let ending = Ending { raw: Some(raw), echo_at: Some(echo_at as u32), ..ending };
        let handset = handset(&sm).map(|it| it.text.slice_ref(number::normalise(&it.text)));
        let receipt = Receipt {
            supplier: supplier.name.clone(),
            tlv_id: clip(fields.tlv_id),
            text_id: clip(fields.text_id),
            handset: handset.unwrap_or_default(),
            ending,
            is_at_odds: is_at_odds.then_some(true),
        };
        Self::Receipt(records::Result { kind: Some(records::result::Kind::Receipt(receipt)) })
    }
}

/// It should be a receipt's source, but some suppliers leave the addresses as they were submitted.
fn handset(sm: &Sm) -> Option<&Address> {
    let found =
        [&sm.source, &sm.destination].into_iter().find(|it| number::may_be_handset(&it.text));
    found.or(Some(&sm.source).filter(|source| !number::is_name(&source.text)))
}

/// What to ask of the supplier. Final receipts end the message, so we want them whoever else does.
pub fn registered_delivery(message: &Message, supplier: &Supplier) -> u8 {
    let asked = message.handles.iter().fold(0, |bits, handle| bits | handle.registered_delivery);
    if supplier.receipts { 1 | (asked & Handle::INTERMEDIATE) as u8 } else { 0 }
}

/// Also says whether the TLV and the text disagree.
fn ending(fields: &Fields, profile: &ReceiptProfile, now: Timestamp) -> (Ending, bool) {
    let mut meanings = [code_meaning(fields, profile), word_meaning(&fields.word, profile)];
    let mut errors = [&fields.tlv_error, &fields.text_error];
    if profile.trusts_text {
        meanings.reverse();
        errors.reverse();
    }
    let error = if errors[0].is_empty() { errors[1] } else { errors[0] };
    let known = meanings[0].or(meanings[1]);
    let success = |state| Ending::new(state, Cause::None, now);
    let progress = |state| Ending { is_intermediate: Some(true), ..success(state) };
    let failure = |state| Ending {
        peer_error: clip(if known.is_some() {
            error.clone()
        } else {
            strange(fields, error).into()
        }),
        ..Ending::new(state, Cause::Network, now)
    };
    let ending = match known.unwrap_or(usual(fields.fallback_state())) {
        Meaning::Delivered => success(State::Delivered),
        Meaning::Sent => success(State::Sent),
        Meaning::Accepted => progress(State::Sent),
        Meaning::Enroute => progress(State::Pending),
        Meaning::Undeliverable => failure(State::Undeliverable),
        Meaning::Expired => failure(State::Expired),
        Meaning::Rejected => failure(State::Rejected),
        Meaning::Deleted => failure(State::Deleted),
        Meaning::Unknown => failure(State::Unknown),
    };
    (ending, matches!(meanings, [Some(first), Some(second)] if first != second))
}

/// A standard code follows its word, so that one entry in the profile covers both.
fn code_meaning(fields: &Fields, profile: &ReceiptProfile) -> Option<Meaning> {
    let code = fields.code.filter(|_| profile.has_own_states());
    code.and_then(|code| profile.meaning(code.to_string().as_bytes())).or_else(|| {
        let state = fields.tlv_state()?;
        Some(profile.meaning(state.word().as_bytes()).unwrap_or(usual(state)))
    })
}

fn word_meaning(word: &[u8], profile: &ReceiptProfile) -> Option<Meaning> {
    profile.meaning(word).or_else(|| receipt::State::from_word(word).map(usual))
}

fn usual(state: receipt::State) -> Meaning {
    match state {
        receipt::State::Enroute => Meaning::Enroute,
        receipt::State::Accepted => Meaning::Accepted,
        receipt::State::Delivered => Meaning::Delivered,
        receipt::State::Expired => Meaning::Expired,
        receipt::State::Deleted => Meaning::Deleted,
        receipt::State::Undeliverable => Meaning::Undeliverable,
        receipt::State::Unknown => Meaning::Unknown,
        receipt::State::Rejected => Meaning::Rejected,
    }
}

/// Shows the operator a state that `receipt_states` lacks.
fn strange(fields: &Fields, error: &[u8]) -> Vec<u8> {
    let code = fields.code.map(|code| code.to_string()).unwrap_or_default();
    let state = if fields.word.is_empty() { code.as_bytes() } else { &fields.word };
    [b"stat:", state, b" err:", error].concat()
}

#[cfg(test)]
mod tests {
    use catalogue::Catalogue;
    use smpp::Tlv;

    use super::*;

    fn supplier(profile: &str) -> Supplier {
        let account = "address = 'a:1'\nsystem_id = 'us'\npassword = 'pw'";
        let file = format!("[suppliers.s]\n{account}\n[suppliers.s.profile]\n{profile}");
        Supplier::clone(Catalogue::parse(&file).unwrap().supplier("s").unwrap())
    }

    fn read(profile: &str, esm_class: u8, text: &str, code: Option<u8>) -> Inbound {
        let state = code.map(|code| Tlv { tag: Tlv::MESSAGE_STATE, value: vec![code].into() });
        let short_message = text.to_owned().into();
        let sm = Sm { esm_class, short_message, tlvs: Vec::from_iter(state), ..Sm::default() };
        Inbound::read(sm, &supplier(profile), 0, &mut Ids::default(), Timestamp(5))
    }

    fn receipt(profile: &str, text: &str, code: Option<u8>) -> Receipt {
        match read(profile, 0x04, text, code) {
            Inbound::Receipt(records::Result {
                kind: Some(records::result::Kind::Receipt(it)),
            }) => it,
            _ => panic!("{text} is no receipt"),
        }
    }

    /// The state, and whether it is final.
    fn says(profile: &str, word: &str, code: Option<u8>) -> (State, bool) {
        let ending = receipt(profile, &format!("id:7 stat:{word}"), code).ending;
        (ending.state(), !ending.is_intermediate())
    }

    #[test]
    fn a_receipt_is_timed_by_our_clock_whatever_its_date() {
        let text = "id:7 done date:0000000000 stat:DELIVRD err:001";
        let expected = Ending::new(State::Delivered, Cause::None, Timestamp(5));
        assert_eq!(Ending { raw: None, echo_at: None, ..receipt("", text, None).ending }, expected);
    }

    #[test]
    fn the_profile_gives_words_and_numbers_their_meaning() {
        let map = "receipt_states = { OK = 'delivered', FAILED = 'enroute', 9 = 'expired' }";
        assert_eq!(says(map, "ok", None), (State::Delivered, true));
        assert_eq!(says(map, "FAILED", None), (State::Pending, false));
        assert_eq!(says(map, "", Some(9)), (State::Expired, true));
        assert_eq!(says(map, "UNDELIV", None), (State::Undeliverable, true));
    }

    #[test]
    fn a_state_without_a_meaning_is_unknown_and_is_shown_in_the_error() {
        for (text, code, error) in
            [("id:7 stat:OK err:3fa", None, "stat:OK err:3fa"), ("id:7", Some(9), "stat:9 err:")]
        {
            let ending = receipt("", text, code).ending;
            assert_eq!((ending.state(), ending.peer_error), (State::Unknown, error.into()));
        }
    }

    #[test]
    fn acceptd_is_intermediate_unless_the_profile_makes_it_final() {
        for (word, code) in [("ACCEPTD", None), ("", Some(6)), ("ACCEPTD", Some(6))] {
            assert_eq!(says("", word, code), (State::Sent, false));
            assert_eq!(says("receipt_states.ACCEPTD = 'sent'", word, code), (State::Sent, true));
        }
    }

    #[test]
    fn the_profile_settles_a_disagreement_between_tlv_and_text() {
        assert_eq!(says("", "DELIVRD", Some(6)), (State::Sent, false));
        assert_eq!(says("receipt_trusts = 'text'", "DELIVRD", Some(6)), (State::Delivered, true));
        assert_eq!(says("receipt_trusts = 'text'", "", Some(3)), (State::Expired, true));
        let is_at_odds = |code| receipt("", "id:7 stat:DELIVRD", code).is_at_odds();
        assert_eq!([Some(6), Some(2), None].map(is_at_odds), [true, false, false]);
    }

    #[test]
    fn text_alone_makes_a_receipt_only_where_the_profile_says_so() {
        let (on, text) = ("receipts_by_text = true", "id:7001 stat:DELIVRD");
        assert!(matches!(read("", 0, text, None), Inbound::Mo(_)));
        assert!(matches!(read(on, 0, text, None), Inbound::Receipt(_)));
        assert!(matches!(read(on, 0, "my id:7001", None), Inbound::Mo(_)));
    }

    #[test]
    fn the_handset_is_found_whether_or_not_the_addresses_are_swapped() {
        for (source, destination, expected) in [
            ("+447700900123", "447700900999", "447700900123"),
            ("Shop", "00447700900123", "447700900123"),
            ("70123", "07700900123", "07700900123"),
            ("51234", "Shop", "51234"),
            ("Shop", "", ""),
        ] {
            let mut sm = Sm::default();
            (sm.source.text, sm.destination.text) = (source.into(), destination.into());
            assert_eq!(
                handset(&sm).map_or(&b""[..], |it| number::normalise(&it.text)),
                expected.as_bytes()
            );
        }
    }

    #[test]
    fn a_flagged_receipt_that_cannot_be_read_is_no_mo() {
        for esm_class in [0x04, 0x44, 0x20, 0x08] {
            assert!(matches!(read("", esm_class, "Hi", None), Inbound::UnreadableReceipt));
        }
    }

    #[test]
    fn the_supplier_is_asked_for_intermediate_receipts_only_if_the_customer_did() {
        let asked = |modes: &[u32], receipts| {
            let handle = |&registered_delivery| Handle { registered_delivery, ..Handle::default() };
            let message = Message { handles: modes.iter().map(handle).collect(), ..<_>::default() };
            registered_delivery(&message, &Supplier { receipts, ..supplier("") })
        };
        assert_eq!([asked(&[0], true), asked(&[0x30E], true)], [1, 1]);
        assert_eq!([asked(&[0, 0x12], true), asked(&[0x11], false)], [0x11, 0]);
    }
}
