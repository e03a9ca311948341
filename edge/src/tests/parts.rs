use super::*;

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
        assert_eq!(relay(&sms, "", ""), expected);
    }
}

#[test]
fn a_header_is_found_whatever_the_other_bits_and_the_reference() {
    for esm_class in [0x40, 0x43, 0x48] {
        let part = take(sm(esm_class, b"\x05\x00\x03\x00\x02\x02Hi", &[])).unwrap();
        assert_eq!((part.reference, part.total, part.content.index), (0, 2, 2));
        assert_eq!(part.header.esm_class, u32::from(esm_class & 0x0F));
    }
}

#[test]
fn binary_parts_keep_their_boundaries_and_other_elements() {
    let first = [PORTS, b"\x70\x01\xAA"].concat();
    let sent = [part(1, 2, &first, &[1; 20]), part(2, 2, PORTS, &[2; 128])];
    let sent = sent.map(|sm| Sm { data_coding: 4, ..sm });
    assert_eq!(relay(&sent, "", ""), sent);
}

#[test]
fn a_long_message_leaves_by_the_method_that_the_peer_takes() {
    let (head, tail) = (&[b'a'; 150][..], &[b'b'; 20][..]);
    let wide = |index, body| sm(0x40, &[&[6, 8, 4, 0, 9, 2, index][..], body].concat(), &[]);
    let sent = [part(1, 2, b"", head), part(2, 2, b"", tail)];
    let by = |method| relay(&sent, "", &format!("long_messages = '{method}'"));
    assert_eq!(by("udh16"), [wide(1, head), wide(2, tail)]);
    assert_eq!(by("sar"), [sar_part(1, 2, head), sar_part(2, 2, tail)]);
    assert_eq!(by("payload"), [payload(0, &[head, tail].concat())]);
}

#[test]
fn a_message_of_one_sms_leaves_plainly_by_every_method() {
    for method in ["udh", "udh16", "sar", "payload"] {
        let to = format!("long_messages = '{method}'");
        assert_eq!(relay(&[payload(0, &[b'a'; 160])], "", &to), [coded(0, &[b'a'; 160])]);
    }
}

#[test]
fn sar_parts_with_no_room_for_a_header_are_cut_anew() {
    let sent = [sar_part(1, 2, &[b'a'; 160]), sar_part(2, 2, &[b'a'; 160])];
    assert_eq!(sizes(&relay(&sent, "", "")), [159, 159, 20]);
    assert_eq!(sizes(&relay(&sent, "", "long_messages = 'sar'")), [153, 153, 14]);
}

#[test]
fn a_submit_whose_header_and_sar_disagree_is_refused() {
    let both = |index| Sm { tlvs: sar_part(index, 2, b"").tlvs, ..part(1, 2, b"", b"Hi") };
    assert_eq!(take(both(1)), take(part(1, 2, b"", b"Hi")));
    assert_eq!(take(both(2)), Err(Status::INVALID_TLV_VALUE));
    assert_eq!(take_mo(both(2)).unwrap().content.index, 1);
}

#[test]
fn a_peer_of_version_3_3_gets_headers_and_no_tlvs() {
    let sent = [sm(0, &[b'a'; 200], &[(0x1400, b"vendor")])];
    for method in ["sar", "payload"] {
        let to = format!("version = '3.3', long_messages = '{method}', forward_tlvs = [0x1400]");
        let expected = [part(1, 2, b"", &[b'a'; 153]), part(2, 2, b"", &[b'a'; 47])];
        assert_eq!(relay(&sent, "", &to), expected);
    }
    let message = joined(&[part(1, 2, b"", &[b'a'; 153])], Direction::Mo, &Profile::default());
    let to = profile("version = '3.3', alphabets = ['ucs2']");
    assert_eq!(send(message, &to), Err(Cause::TooLong));
}

#[test]
fn a_long_body_in_either_field_is_cut_to_size_and_only_untaken_parts_leave() {
    assert_eq!(sizes(&relay(&[coded(0, &[b'a'; 200])], "", "")), [159, 53]);
    let mut message = submitted(&[payload(0, &[b'a'; 400])]);
    fit(&mut message, &Profile::default()).unwrap();
    assert_eq!(sizes(&render(&message, &[], &Profile::default())), [159, 159, 100]);
    assert_eq!(render(&message, &[1, 3], &Profile::default()), [part(2, 3, b"", &[b'a'; 153])]);
}

#[test]
fn two_different_bodies_fail_a_submit_and_an_mo_keeps_the_longer() {
    let both = |payload| sm(0, b"Hi", &[(Tlv::MESSAGE_PAYLOAD, payload)]);
    assert_eq!(take(both(b"Hi there")), Err(Status::TLV_NOT_ALLOWED));
    assert_eq!(take_mo(both(b"Hi there")).unwrap().content.body, "Hi there");
    for harmless in [&b""[..], b"Hi"] {
        assert_eq!(take(both(harmless)).unwrap().content.body, "Hi");
    }
}

#[test]
fn a_message_of_more_parts_than_the_peer_takes_fails() {
    let three = [1, 2, 3].map(|index| part(index, 3, b"", &[b'a'; 150]));
    for to in ["max_parts = 2", "max_parts = 2, long_messages = 'payload'"] {
        assert!(try_relay(&[payload(0, &[b'a'; 306])], "", to).is_ok());
        assert_eq!(try_relay(&[payload(0, &[b'a'; 307])], "", to), Err(Cause::TooLong));
        assert_eq!(try_relay(&three, "", to), Err(Cause::TooLong));
    }
}

#[test]
fn a_header_without_its_flag_is_counted_and_read_only_on_request() {
    let sent = [1, 2].map(|index| Sm { esm_class: 0, ..part(index, 2, b"", b"Hi") });
    let before = unflagged_headers();
    assert_eq!(relay(&sent[..1], "", ""), sent[..1]);
    assert!(unflagged_headers() > before);

    let flagged = [1, 2].map(|index| part(index, 2, b"", b"Hi"));
    assert_eq!(relay(&sent, "guess_udh = true", ""), flagged);
    let text = [coded(0, b"\x05\x00\x03 is not a header")];
    assert_eq!(relay(&text, "guess_udh = true", ""), text);
}

#[test]
fn impossible_part_numbers_leave_as_a_single_message() {
    for index in [0, 3] {
        for sent in [part(index, 2, b"", b"Hi"), sar_part(index, 2, b"Hi")] {
            assert_eq!(relay(&[sent], "", ""), [coded(0, b"Hi")]);
        }
    }
}

#[test]
fn parts_are_sized_after_encoding() {
    for (data_coding, to, alone, first_of_two) in [
        (0, "", 160, 6 + 153),
        (0, "long_messages = 'udh16'", 160, 7 + 152),
        (0, "max_bytes = 140", 140, 140),
        (3, "", 140, 6 + 134),
        (4, "long_messages = 'udh16'", 140, 7 + 133),
        (8, "", 140, 6 + 134),
        (8, "long_messages = 'udh16'", 140, 7 + 132),
    ] {
        let sizes = |len| sizes(&relay(&[coded(data_coding, &vec![b'a'; len])], "", to));
        assert_eq!(sizes(alone), [alone], "{data_coding} {to}");
        assert_eq!(sizes(alone + 2)[0], first_of_two, "{data_coding} {to}");
    }
    let brace = [coded(3, &[&[b'a'; 159][..], b"{"].concat())];
    assert_eq!(sizes(&relay(&brace, "", "alphabets = ['gsm']")), [159, 6 + 8]);
    assert_eq!(sizes(&relay(&[coded(0, &[b'a'; 161])], "", "packed = true")), [140, 14]);
}

#[test]
fn short_messages_that_a_low_limit_splits_get_references_of_their_own() {
    let references = [1, 2].map(|low| {
        let message = Message {
            id: Id { high: 0, low },
            reference: 0,
            ..submitted(&[coded(0, &[b'a'; 70])])
        };
        send(message, &profile("alphabets = ['ucs2'], max_bytes = 100")).unwrap()[0].short_message
            [3]
    });
    assert_ne!(references[0], references[1]);
}

#[test]
fn ports_in_tlvs_go_into_the_header_of_every_part_that_we_cut() {
    let push = |body| {
        let ports = [(Tlv::SOURCE_PORT, &PORTS[4..]), (Tlv::DESTINATION_PORT, &PORTS[2..4])];
        Sm { data_coding: 4, ..sm(0, body, &ports) }
    };
    let expected = [part(1, 2, PORTS, &[7; 128]), part(2, 2, PORTS, &[7; 72])];
    assert_eq!(relay(&[push(&[7; 200])], "", ""), expected.map(|sm| Sm { data_coding: 4, ..sm }));
    assert_eq!(relay(&[push(&[7; 100])], "", ""), [push(&[7; 100])]);
}
