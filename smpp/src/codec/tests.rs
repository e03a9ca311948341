use bytes::{Bytes, BytesMut};

use super::*;
use crate::receipt::Receipt;
use crate::{Address, Bind, Sm, Tlv};

/// The body of a submit_sm from "Acme" to 4477, up to but not including sm_length.
const FIELDS: &[u8] = b"\0\x05\0Acme\0\x01\x014477\0\0\0\0\0\0\x01\0\0\0";

fn submitted(rest: &[u8]) -> Result<Sm, Status> {
    decode::sm(Command::SUBMIT_SM, &[FIELDS, rest].concat(), true)
}

fn encoded(sm: &Sm) -> Result<Vec<u8>, Status> {
    let mut out = BytesMut::new();
    encode::sm(&mut out, Command::SUBMIT_SM, 1, sm, true)?;
    Ok(out[HEADER_LEN..].to_vec())
}

fn random_sm(rng: &mut fastrand::Rng) -> Sm {
    // Half of the messages stay within what rusmpp takes, so both paths are tried.
    let lawful = rng.bool();
    let mut string = |lawful_len: usize| -> Bytes {
        match lawful {
            true => (0..lawful_len * rng.usize(..2)).map(|_| rng.u8(1..128)).collect(),
            false => (0..rng.usize(..40)).map(|_| rng.u8(1..)).collect(),
        }
    };
    let [service_type, source, destination, schedule_delivery_time, validity_period, value] =
        [5, 20, 12, 16, 16, 9].map(&mut string);
    Sm {
        service_type,
        source: Address { ton: rng.u8(..), npi: rng.u8(..), text: source },
        destination: Address { ton: rng.u8(..), npi: rng.u8(..), text: destination },
        esm_class: rng.u8(..),
        protocol_id: rng.u8(..),
        priority_flag: rng.u8(..),
        schedule_delivery_time,
        validity_period,
        registered_delivery: rng.u8(..),
        replace_if_present: rng.u8(..),
        data_coding: rng.u8(..),
        sm_default_msg_id: rng.u8(..),
        short_message: (0..rng.u8(..)).map(|_| rng.u8(..)).collect(),
        tlvs: vec![Tlv { tag: rng.u16(0x1400..), value }; rng.usize(..3)],
        broken_tlv: None,
    }
}

#[test]
fn a_message_has_the_layout_in_the_specification() {
    let sm = Sm {
        source: Address { ton: 5, npi: 0, text: "Acme".into() },
        destination: Address { ton: 1, npi: 1, text: "4477".into() },
        registered_delivery: 1,
        short_message: "Hi".into(),
        tlvs: vec![Tlv { tag: 0x1400, value: "x".into() }],
        ..Sm::default()
    };
    let rest = b"\x02Hi\x14\0\0\x01x";
    assert_eq!(encoded(&sm), Ok([FIELDS, rest].concat()));
    assert_eq!(submitted(rest), Ok(sm));
}

#[test]
fn any_message_survives_the_round_trip() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..4_000 {
        let sm = random_sm(&mut rng);
        assert_eq!(decode::sm(Command::SUBMIT_SM, &encoded(&sm).unwrap(), true), Ok(sm));
    }
}

#[test]
fn whatever_decodes_from_damaged_bytes_encodes_again() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..10_000 {
        let mut body = encoded(&random_sm(&mut rng)).unwrap();
        for _ in 0..3 {
            let at = rng.usize(..body.len());
            body[at] = [0, b':', rng.u8(..)][rng.usize(..3)];
        }
        body.truncate(rng.usize(..body.len() * 3));
        let command = if rng.bool() { Command::DELIVER_SM } else { Command::DATA_SM };
        if let Ok(sm) = decode::sm(command, &body, false) {
            assert!(Receipt::parse(&sm).is_none_or(|receipt| !receipt.id.is_empty()));
            let sm = Sm { broken_tlv: None, ..sm };
            assert_eq!(decode::sm(Command::DELIVER_SM, &encoded(&sm).unwrap(), false), Ok(sm));
        }
    }
}

#[test]
fn data_sm_is_read_with_a_lawful_sender_or_without() {
    for sender in [&b"Acme"[..], b"Caf\xE9"] {
        let body = [b"\0\x05\0", sender, b"\0\x01\x014477\0\x40\x01\x08\x04\x24\0\x02Hi"].concat();
        let sm = decode::sm(Command::DATA_SM, &body, true).unwrap();
        assert_eq!((&sm.source.text[..], &sm.body()[..]), (sender, &b"Hi"[..]));
        assert_eq!((sm.esm_class, sm.registered_delivery, sm.data_coding), (0x40, 1, 8));
    }
}

#[test]
fn stray_bytes_after_the_text_are_ignored_and_a_nul_inside_it_is_kept() {
    for stray in 0..=5 {
        let sm = submitted(&[&b"\x03Hi\0"[..], &vec![0; stray]].concat()).unwrap();
        assert_eq!((sm.short_message, sm.tlvs), ("Hi\0".into(), vec![]));
    }
}

#[test]
fn a_broken_tlv_is_dropped_and_the_rest_is_kept() {
    let sm = submitted(b"\x02Hi\x02\x04\0\x09123456789\x04\x24\0\0\0\x1E\0\x417005\0").unwrap();
    assert_eq!(sm.short_message, "Hi");
    assert_eq!(sm.broken_tlv, Some(Tlv::RECEIPTED_MESSAGE_ID));
    assert_eq!(sm.tlvs, [Tlv { tag: Tlv::MESSAGE_PAYLOAD, value: Bytes::new() }]);
}

#[test]
fn a_submit_with_a_broken_payload_or_sar_tlv_is_refused() {
    for rest in [&b"\0\x04\x24\0\x09Hi"[..], b"\x02Hi\x02\x0E\0\0", b"\x02Hi\x02\x0F\0\x02\x01\x01"]
    {
        assert_eq!(submitted(rest), Err(Status::INVALID_TLV_LENGTH));
    }
    assert_eq!(submitted(b"\0\x02\x0C\0\x01\x2A").unwrap().tlvs[0].number(), Some(42));
}

#[test]
fn a_body_that_ends_early_is_refused() {
    assert_eq!(submitted(b"\x10only 8 b"), Err(Status::INVALID_MESSAGE_LENGTH));
    for length in 0..=FIELDS.len() {
        let decoded = decode::sm(Command::SUBMIT_SM, &FIELDS[..length], true);
        assert_eq!(decoded, Err(Status::INVALID_COMMAND_LENGTH));
    }
}

#[test]
fn an_endless_address_is_refused() {
    let source = Address { text: vec![b'1'; 500].into(), ..Address::default() };
    let body = encoded(&Sm { source, ..Sm::default() }).unwrap();
    assert_eq!(decode::sm(Command::SUBMIT_SM, &body, true), Err(Status::INVALID_SOURCE));
}

#[test]
fn credentials_of_any_usual_length_travel_whole() {
    for (system_id, password) in [("acme", "pw"), ("a-twenty-letter-name", "example-pw12-é")] {
        let bind = Bind::new(BindKind::Receiver, system_id, password);
        let bind = Bind { system_type: "VMA".into(), ..bind };
        let mut out = BytesMut::new();
        encode::bind(&mut out, 1, &bind);
        let expected = format!("{system_id}\0{password}\0VMA\0\x34\0\0\0");
        assert_eq!(&out[HEADER_LEN..], expected.as_bytes());
        assert_eq!(decode::bind(bind.kind, &out[HEADER_LEN..]), Ok(bind));
    }
}
