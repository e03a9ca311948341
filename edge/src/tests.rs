//! PDUs in and out.

use bytes::Bytes;
use proto::events::Direction;
use proto::records::{Answer, Answers, Id, Message, Part, Tries};
use smpp::{Address, Sm, Status, Tlv};
use stream::Timestamp;

use super::*;

fn sm(esm_class: u8, body: &[u8], tlvs: &[(u16, &[u8])]) -> Sm {
    let tlv = |(tag, value): &(u16, &[u8])| Tlv { tag: *tag, value: Bytes::copy_from_slice(value) };
    Sm {
        source: Address { ton: 5, npi: 0, text: "Shop".into() },
        destination: Address { ton: 1, npi: 1, text: "+447700900123".into() },
        esm_class,
        short_message: Bytes::copy_from_slice(body),
        tlvs: tlvs.iter().map(tlv).collect(),
        ..Sm::default()
    }
}

fn take(sm: Sm) -> Result<Part, Status> {
    let origin =
        Origin { direction: Direction::Mt, account: "acme", bind: 1, profile: &Default::default() };
    intake(sm, origin, Id::default(), Timestamp(0))
}

/// What leaves for PDUs that make up one message.
fn relay(sms: &[Sm], taken: &[u32]) -> Vec<Sm> {
    let parts: Vec<_> = sms.iter().map(|sm| take(sm.clone()).unwrap()).collect();
    let mut message = Message {
        header: parts[0].header.clone(),
        contents: parts.into_iter().map(|part| part.content).collect(),
        reference: 9,
        ..Message::default()
    };
    fit(&mut message, &Default::default()).unwrap();
    let tries = Tries { taken: taken.into(), ..Tries::default() };
    pdus(&message, &tries, &Default::default(), Timestamp(0))
        .into_iter()
        .map(|pdu| pdu.sm)
        .collect()
}

#[test]
fn a_single_message_leaves_as_it_came() {
    let sent = Sm {
        service_type: "WAP".into(),
        protocol_id: 0x7F,
        priority_flag: 2,
        replace_if_present: 1,
        data_coding: 0xF5,
        sm_default_msg_id: 4,
        ..sm(0x43, b"\x06\x05\x04\x0B\x84\x23\xF0\x00\xFF", &[(0x1400, b"vendor")])
    };
    assert_eq!(relay(std::slice::from_ref(&sent), &[]), [sent]);
}

#[test]
fn every_way_of_concatenating_leaves_with_our_own_header() {
    let expected = [b"\x05\x00\x03\x09\x02\x01ab", b"\x05\x00\x03\x09\x02\x02cd"];
    let expected = expected.map(|body| sm(0x40, body, &[]));
    let narrow = [b"\x05\x00\x03\x2A\x02\x01ab", b"\x05\x00\x03\x2A\x02\x02cd"];
    let wide = [b"\x06\x08\x04\x01\x2A\x02\x01ab", b"\x06\x08\x04\x01\x2A\x02\x02cd"];
    let sar =
        |body: &[u8], index| sm(0, body, &[(0x020C, &[1, 44]), (0x020E, &[2]), (0x020F, &[index])]);
    for (sms, reference) in [
        (narrow.map(|body| sm(0x40, body, &[])), 42),
        (wide.map(|body| sm(0x40, body, &[])), 298),
        (narrow.map(|body| sm(0x40, b"", &[(Tlv::MESSAGE_PAYLOAD, body)])), 42),
        ([sar(b"ab", 1), sar(b"cd", 2)], 300),
    ] {
        let last = take(sms[1].clone()).unwrap();
        assert_eq!((last.reference, last.total, last.content.index), (reference, 2, 2));
        assert_eq!(relay(&sms, &[]), expected);
    }
}

#[test]
fn a_payload_is_cut_to_size_and_only_untaken_parts_leave() {
    let long = [sm(0, b"", &[(Tlv::MESSAGE_PAYLOAD, &[b'a'; 400])])];
    let sizes = |taken| Vec::from_iter(relay(&long, taken).iter().map(|sm| sm.short_message.len()));
    assert_eq!(sizes(&[]), [159, 159, 100]);
    assert_eq!(relay(&long, &[1, 3])[0].short_message[..6], [5, 0, 3, 9, 3, 2]);
    assert_eq!(sizes(&[1, 3]), [159]);
}

#[test]
fn a_bad_submit_is_refused_with_its_cause() {
    let hello = || sm(0, b"hello", &[]);
    let huge_part = [&b"\x05\x00\x03\x01\x02\x01"[..], &[b'a'; 2000]].concat();
    for (sm, status) in [
        (Sm { destination: Address::default(), ..hello() }, Status::INVALID_DESTINATION),
        (Sm { validity_period: "2703011200".into(), ..hello() }, Status::INVALID_EXPIRY),
        (Sm { schedule_delivery_time: "soon".into(), ..hello() }, Status::INVALID_SCHEDULE),
        (
            Sm { schedule_delivery_time: "020000000000000R".into(), ..hello() },
            Status::INVALID_SCHEDULE,
        ),
        (sm(0x40, b"\x50hello", &[]), Status::INVALID_ESM_CLASS),
        (sm(0, b"hello", &[(Tlv::MESSAGE_PAYLOAD, b"other")]), Status::TLV_NOT_ALLOWED),
        (sm(0, b"", &[(Tlv::MESSAGE_PAYLOAD, &[b'a'; 40_000])]), Status::INVALID_MESSAGE_LENGTH),
        (sm(0x40, b"", &[(Tlv::MESSAGE_PAYLOAD, &huge_part)]), Status::INVALID_MESSAGE_LENGTH),
        (sm(0, b"hello", &[(0x1400, &[0; 2000])]), Status::INVALID_TLV_LENGTH),
    ] {
        assert_eq!(take(sm), Err(status));
    }
}

#[test]
fn the_gravest_answer_decides_a_try() {
    let (ok, busy, never) = (Some(0), Some(Status::QUEUE_FULL.0), Some(Status::REJECTED.0));
    for (statuses, expected, taken) in [
        (&[ok, ok, ok][..], Verdict::Taken, &[1, 2, 3][..]),
        (&[ok], Verdict::Interrupted, &[1]),
        (&[busy, ok], Verdict::Refused(Status::QUEUE_FULL), &[2]),
        (&[None, busy], Verdict::Unanswered, &[]),
        (&[never, None, busy], Verdict::Refused(Status::REJECTED), &[]),
    ] {
        let answer =
            |(status, index): (&_, _)| Answer { index, status: *status, ..Answer::default() };
        let answers = Answers { answers: statuses.iter().zip(1..).map(answer).collect() };
        let mut tries = Tries::default();
        assert_eq!(Verdict::of(answers, 3, &mut tries).0, expected);
        assert_eq!(tries.taken, taken);
    }
}

#[test]
fn retries_slow_down_to_a_limit() {
    let delays =
        [1, 2, 3, 10, u32::MAX].map(|failures| Verdict::Unanswered.delay(failures).as_secs());
    assert_eq!(delays, [1, 2, 4, 300, 300]);
}

#[test]
fn a_message_that_is_cut_anew_keeps_the_tlvs_of_all_its_parts() {
    let part = |index: u8, tag| {
        sm(
            0,
            &[b'a'; 160],
            &[(0x020C, &[1]), (0x020E, &[2]), (0x020F, &[index]), (0x1400, &[index]), (tag, b"")],
        )
    };
    let tlvs = sm(0, b"", &[(0x1400, &[1]), (0x1401, b""), (0x1402, b"")]).tlvs;
    let left = relay(&[part(1, 0x1401), part(2, 0x1402)], &[]);
    assert_eq!(Vec::from_iter(left.into_iter().map(|sm| sm.tlvs)), vec![tlvs; 3]);
}
