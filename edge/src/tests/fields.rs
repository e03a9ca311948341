use super::*;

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
    assert_eq!(relay(std::slice::from_ref(&sent), "", ""), [sent]);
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
fn a_message_that_is_cut_anew_keeps_the_tlvs_of_all_its_parts() {
    let part = |index: u8, tag| {
        sm(
            0,
            &[b'a'; 160],
            &[(0x020C, &[1]), (0x020E, &[2]), (0x020F, &[index]), (0x1400, &[index]), (tag, b"")],
        )
    };
    let tlvs = sm(0, b"", &[(0x1400, &[1]), (0x1401, b""), (0x1402, b"")]).tlvs;
    let left = relay(&[part(1, 0x1401), part(2, 0x1402)], "", "");
    assert_eq!(Vec::from_iter(left.into_iter().map(|sm| sm.tlvs)), vec![tlvs; 3]);
}

#[test]
fn a_broken_payload_or_sar_tlv_fails_a_submit_and_any_other_is_ignored() {
    let broken = |tag, body| Sm { broken_tlv: Some(tag), ..coded(0, body) };
    for tag in [Tlv::MESSAGE_PAYLOAD, 0x020C, 0x020E, 0x020F] {
        assert_eq!(take(broken(tag, b"Hi")), Err(Status::INVALID_TLV_LENGTH));
        assert_eq!(take_mo(broken(tag, b"Hi")), take_mo(coded(0, b"Hi")));
    }
    assert_eq!(take_mo(broken(Tlv::MESSAGE_PAYLOAD, b"")), Err(Status::INVALID_TLV_LENGTH));
    assert_eq!(relay(&[broken(0x1400, b"Hi")], "", ""), [coded(0, b"Hi")]);
    assert_eq!(relay(&[payload(0, b"")], "", ""), [coded(0, b"")]);

    let total = |value| take(sm(0, b"Hi", &[(0x020C, &[1]), (0x020E, value), (0x020F, &[1])]));
    assert_eq!(total(&[]), Err(Status::INVALID_TLV_LENGTH));
    assert_eq!(total(&[1, 0]), Err(Status::INVALID_TLV_VALUE));
}

#[test]
fn listed_tlvs_go_on_every_part_and_no_others_leave() {
    let with = |index, tlvs| Sm { tlvs: sm(0, b"", tlvs).tlvs, ..part(index, 2, b"", b"Hi") };
    let sent = [
        with(1, &[(0x1454, b"private"), (0x1400, b"entity"), (0x1401, b"one")]),
        with(2, &[(0x1401, b"two")]),
    ];
    let expected = [
        with(1, &[(0x1400, b"entity"), (0x1401, b"one")]),
        with(2, &[(0x1401, b"two"), (0x1400, b"entity")]),
    ];
    assert_eq!(relay(&sent, "", ""), sent);
    assert_eq!(relay(&sent, "", "forward_tlvs = [0x1400, 0x1401]"), expected);
    assert_eq!(relay(&sent, "", "forward_tlvs = []"), [with(1, &[]), with(2, &[])]);
}

#[test]
fn a_validity_and_a_schedule_become_deadlines_in_utc() {
    let times = |schedule: &'static str, validity: &'static str| {
        let (schedule_delivery_time, validity_period) = (schedule.into(), validity.into());
        let part = take(Sm { schedule_delivery_time, validity_period, ..coded(0, b"Hi") }).unwrap();
        (part.scheduled_at, part.valid_until)
    };
    assert_eq!(times("", ""), (None, None));
    assert_eq!(times("000000010000000R", "000000020000000R"), (Some(3_600_000), Some(7_200_000)));
    assert_eq!(times("", "270301120000008+"), (None, Some(1_803_895_200_000)));
}

#[test]
fn a_supplier_is_told_what_is_left_of_the_validity_in_its_own_form() {
    let expires_at = 1_803_895_200_550;
    let message = Message { has_validity: true, expires_at, ..submitted(&[coded(0, b"Hi")]) };
    let field = |message: &Message, to| {
        let pdus = pdus(message, &Tries::default(), &profile(to), Timestamp(expires_at - 90_000));
        pdus[0].sm.validity_period.clone()
    };
    assert_eq!(field(&message, ""), "000000000130000R");
    assert_eq!(field(&message, "validity_format = 'absolute'"), "270301100000500+");
    assert_eq!(field(&message, "validity_format = 'omit'"), "");
    assert_eq!(field(&Message { has_validity: false, ..message }, ""), "");
}
