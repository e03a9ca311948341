use super::*;

fn receipt(text: impl AsRef<[u8]>, tlvs: &[(u16, &[u8])]) -> Sm {
    let tlvs = tlvs.iter().map(|&(tag, value)| Tlv { tag, value: Bytes::copy_from_slice(value) });
    let short_message = Bytes::copy_from_slice(text.as_ref());
    Sm { esm_class: 0x04, short_message, tlvs: tlvs.collect(), ..Sm::default() }
}

fn parse(text: impl AsRef<[u8]>, tlvs: &[(u16, &[u8])]) -> Receipt {
    Receipt::parse(&receipt(text, tlvs)).unwrap()
}

#[track_caller]
fn assert_says(receipt: Receipt, id: &'static str, state: State) {
    assert_eq!((receipt.id, receipt.state), (id.into(), state));
}

#[test]
fn keys_are_found_in_any_order_and_case() {
    for text in [
        "id:7001 submit date:2703011200 done date:2703011201 stat:DELIVRD err:0",
        "sub:1 id:7001 err:000 dlvrd:13 text: stat:DELIVRD",
        "ID:7001 dlvrd:000 Stat:delivrd err:000 Text:Hi",
        "id:7001 stat:DELIVRD err:000 te",
        "id: 7001  stat: DELIVRD\0",
    ] {
        assert_says(parse(text, &[]), "7001", State::Delivered);
    }
}

#[test]
fn a_text_in_ucs2_is_read_too() {
    let units = "id:7001 stat:UNDELIV err:003 text:Привет".encode_utf16();
    let receipt = parse(Vec::from_iter(units.flat_map(u16::to_be_bytes)), &[]);
    assert_eq!(receipt.error, "003");
    assert_says(receipt, "7001", State::Undeliverable);
}

#[test]
fn an_id_and_a_state_are_both_required() {
    for text in ["", "id:7001 dlvrd:001", "stat:DELIVRD", "id: submit date:1 stat:DELIVRD"] {
        assert_eq!(Receipt::parse(&receipt(text, &[])), None, "{text}");
    }
}

#[test]
fn any_date_is_kept_as_written() {
    for date in ["2703011201", "202703011201", "270301120145012+", "0000000000", "soon", ""] {
        let receipt = parse(format!("id:1 submit date:9 done date:{date} stat:EXPIRED"), &[]);
        assert_eq!((receipt.state, receipt.done_date), (State::Expired, date.into()));
    }
}

#[test]
fn nonstandard_states_are_mapped_and_strange_ones_are_unknown() {
    for (word, state) in [
        ("FAILED", State::Undeliverable),
        ("DND_REJECTED", State::Rejected),
        ("BUFFRED", State::Enroute),
        ("ACKED", State::Accepted),
        ("DELIVRD_MAYBE", State::Unknown),
    ] {
        let receipt = parse(format!("id:1 stat:{word}"), &[]);
        assert_eq!((receipt.state, receipt.word), (state, word.into()));
    }
    assert_eq!(parse("id:1", &[(Tlv::MESSAGE_STATE, &[0])]).state, State::Enroute);
    assert_eq!(parse("id:1", &[(Tlv::MESSAGE_STATE, &[9])]).state, State::Unknown);
    assert_eq!(parse("id:1 stat:EXPIRED", &[(Tlv::MESSAGE_STATE, &[9])]).state, State::Expired);
}

#[test]
fn the_error_is_opaque_and_does_not_decide_the_outcome() {
    for error in ["0", "0000", "3fa", "001"] {
        let receipt = parse(format!("id:1 stat:DELIVRD err:{error}"), &[]);
        assert_eq!((receipt.state, receipt.error), (State::Delivered, error.into()));
    }
    for value in [b"027", &[3, 0, 27]] {
        assert_eq!(parse("id:1 stat:UNDELIV", &[(Tlv::NETWORK_ERROR_CODE, value)]).error, "027");
    }
}

#[test]
fn echoed_text_cannot_override_the_id_or_state() {
    for echo in [&b"\x04\x1A\x00\xFF"[..], b"id:9 stat:DELIVRD", b" id:9 stat:DELIVRD"] {
        let text = [b"id:7 stat:UNDELIV err:001 text:", echo].concat();
        assert_says(parse(text, &[]), "7", State::Undeliverable);
    }
}

#[test]
fn echoed_text_is_not_taken_for_an_error_code() {
    assert_eq!(parse("id:7 stat:UNDELIV text:Code err:1234", &[]).error, "");
    assert_eq!(parse("id:7 text:Hi stat:UNDELIV err:003", &[]).error, "003");
}

#[test]
fn echoed_text_is_no_second_opinion_beside_the_tlvs() {
    let tlvs = [(Tlv::RECEIPTED_MESSAGE_ID, &b"7\0"[..]), (Tlv::MESSAGE_STATE, &[5])];
    let fields = Fields::parse(&receipt("err:001 text: id:9 stat:DELIVRD", &tlvs)).unwrap();
    assert_eq!((fields.text_id, fields.word), (Bytes::new(), Bytes::new()));
}

#[test]
fn each_field_comes_from_its_tlv_or_from_the_text_wherever_that_is() {
    let id = (Tlv::RECEIPTED_MESSAGE_ID, &b"5c1e07aa\0"[..]);
    let unterminated = (Tlv::RECEIPTED_MESSAGE_ID, &b"5c1e07aa"[..]);
    let state = (Tlv::MESSAGE_STATE, &[2][..]);
    for receipt in [
        parse("", &[id, state]),
        parse("5c1e07aa 2", &[unterminated, (Tlv::MESSAGE_STATE, &[0, 0, 0, 2])]),
        parse("", &[(Tlv::MESSAGE_PAYLOAD, b"id:5c1e07aa stat:DELIVRD")]),
        parse("stat:DELIVRD", &[id]),
        parse("id:5c1e07aa", &[(Tlv::RECEIPTED_MESSAGE_ID, b"\0"), state]),
    ] {
        assert_eq!(receipt.text_id, None);
        assert_says(receipt, "5c1e07aa", State::Delivered);
    }
}

#[test]
fn tlvs_win_a_disagreement_and_the_text_id_is_kept() {
    let tlvs = [(Tlv::RECEIPTED_MESSAGE_ID, &b"1A2B3C4D\0"[..]), (Tlv::MESSAGE_STATE, &[6])];
    let receipt = parse("id:0439041101 stat:DELIVRD", &tlvs);
    assert_eq!(receipt.text_id, Some("0439041101".into()));
    assert_says(receipt, "1A2B3C4D", State::Accepted);
}

#[test]
fn the_message_type_bits_alone_mark_a_receipt() {
    let marked = |esm_class| is_receipt(&Sm { esm_class, ..receipt("id:7 stat:DELIVRD", &[]) });
    assert!([0x04, 0x44, 0x07, 0x20, 0x08, 0x24, 0x0C].into_iter().all(marked));
    assert!(![0x00, 0x40, 0x03, 0x10, 0x18].into_iter().any(marked));
}

#[test]
fn both_tlvs_mark_a_receipt_unless_the_body_may_be_a_handsets() {
    let (id, state) = ((Tlv::RECEIPTED_MESSAGE_ID, &b"5c1e\0"[..]), (Tlv::MESSAGE_STATE, &[2][..]));
    let marked = |text, tlvs: &[_]| is_receipt(&Sm { esm_class: 0, ..receipt(text, tlvs) });
    for text in ["", "5c1e 2", "id:23582 stat:DELIVRD"] {
        assert!(marked(text, &[id, state]), "{text}");
        assert!(!marked(text, &[id]) && !marked(text, &[state]), "{text}");
    }
    assert!(!marked("STOP", &[id, state]));
}

#[test]
fn a_receipt_flagged_as_having_a_header_is_read_with_or_without_one() {
    for text in [&b"\x05\x00\x03\x2A\x30\x30id:7 stat:DELIVRD"[..], b"id:7 stat:DELIVRD"] {
        let sm = Sm { esm_class: 0x44, ..receipt(text, &[]) };
        assert_says(Receipt::parse(&sm).unwrap(), "7", State::Delivered);
    }
}

#[test]
fn a_report_has_the_conventional_text_both_tlvs_and_swapped_addresses() {
    let shop = Address { ton: 5, npi: 0, text: "Acme".into() };
    let handset = Address { ton: 1, npi: 1, text: "447700900123".into() };
    let report = Report {
        id: b"ab12-cd34",
        state: State::Delivered,
        error: 7,
        submitted_at_ms: 1_803_902_400_000,
        done_at_ms: 1_803_902_460_000,
    };
    let text = "id:ab12-cd34 sub:001 dlvrd:001 submit date:2703011200 done date:2703011201 \
                stat:DELIVRD err:007 text:";
    let tlvs = [(Tlv::RECEIPTED_MESSAGE_ID, &b"ab12-cd34\0"[..]), (Tlv::MESSAGE_STATE, &[2])];
    let expected =
        Sm { source: handset.clone(), destination: shop.clone(), ..receipt(text, &tlvs) };
    assert_eq!(report.to_sm(shop, handset), expected);
}

#[test]
fn a_report_of_any_state_reads_back() {
    for state in (1..=8).map(|code| State::from_code(code).unwrap()) {
        let report = Report { id: b"7", state, error: 1024, submitted_at_ms: 0, done_at_ms: !0 };
        let mut sm = report.to_sm(Address::default(), Address::default());
        assert_eq!(sm.esm_class, if state.is_final() { 0x04 } else { 0x20 });
        assert_says(Receipt::parse(&sm).unwrap(), "7", state);
        sm.tlvs.clear();
        assert_eq!(Receipt::parse(&sm).unwrap().error, "1024");
        assert_says(Receipt::parse(&sm).unwrap(), "7", state);
    }
}
