//! Parts become whole messages, and leave as they came.

use bytes::Bytes;
use simulator::text;
use smpp::receipt::State;
use smpp::{Address, BindKind, Sm, Tlv};

use crate::harness::{
    Client, Engine, long_text, place, sar_part, single, start, tlv, udh_part, udh16_part,
};

on_both_engines!(
    parts_with_an_8_bit_header_join_in_any_order_across_binds,
    parts_with_a_16_bit_header_join_in_any_order_across_binds,
    sar_parts_join_in_any_order_across_binds,
    a_long_message_payload_is_split_and_gets_one_receipt,
    messages_that_share_a_reference_are_kept_apart,
    a_reference_can_be_used_again_for_another_text,
    a_part_sent_twice_goes_out_once_and_both_ids_get_receipts,
    a_single_message_leaves_with_every_field_unchanged,
    binary_parts_keep_their_bytes_and_other_header_elements,
    a_group_that_never_completes_fails_and_sends_nothing,
);

fn parts_with_an_8_bit_header_join_in_any_order_across_binds(engine: Engine) {
    join_in_every_order(engine, |round, index, body| udh_part(round, index, 3, body));
}

fn parts_with_a_16_bit_header_join_in_any_order_across_binds(engine: Engine) {
    // Only the high byte tells these references apart.
    let reference = |round| u16::from_be_bytes([round, 7]);
    join_in_every_order(engine, |round, index, body| udh16_part(reference(round), index, 3, body));
}

fn sar_parts_join_in_any_order_across_binds(engine: Engine) {
    let reference = |round| u16::from_be_bytes([round, 7]);
    join_in_every_order(engine, |round, index, body| sar_part(reference(round), index, 3, body));
}

/// Six messages are open at once, one for each order of three parts, and each part takes a bind
/// of its own.
fn join_in_every_order(engine: Engine, part: impl Fn(u8, u8, &str) -> Sm) {
    const ORDERS: [[u8; 3]; 6] = [[1, 2, 3], [1, 3, 2], [2, 1, 3], [2, 3, 1], [3, 1, 2], [3, 2, 1]];
    let (carrier, gateway) = start(engine, "");
    let mut ids = Vec::new();
    for turn in 0..3 {
        let parts = ORDERS
            .iter()
            .zip(1..)
            .map(|(order, round)| part(round, order[turn], &format!("<{round}.{}>", order[turn])));
        ids.extend(gateway.bind(BindKind::Transmitter).submit_all(&Vec::from_iter(parts)));
    }
    gateway.bind(BindKind::Receiver).expect_delivered(&ids);

    // A stable sort groups the parts as a handset would, and keeps their order of arrival.
    let mut parts = carrier.parts();
    parts.sort_by_key(|sm| place(sm).reference);
    let mut texts = Vec::new();
    for message in parts.chunk_by(|a, b| place(a).reference == place(b).reference) {
        let places = message.iter().map(place).map(|place| (place.index, place.total));
        assert_eq!(Vec::from_iter(places), [(1, 3), (2, 3), (3, 3)]);
        texts.push(text::read(message).unwrap());
    }
    texts.sort();
    assert_eq!(texts, Vec::from_iter((1..=6).map(|n| format!("<{n}.1><{n}.2><{n}.3>"))));
}

fn a_long_message_payload_is_split_and_gets_one_receipt(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let text = long_text(4);
    let tlvs = vec![tlv(Tlv::MESSAGE_PAYLOAD, text.as_bytes())];
    acme.expect_delivered(&[acme.submit(&Sm { tlvs, ..single("") })]);

    let lengths = carrier.parts().into_iter().map(|sm| sm.short_message.len());
    assert_eq!(Vec::from_iter(lengths), [6 + 153, 6 + 153, 6 + 153, 6 + 141]);
    assert_eq!(carrier.text(), text);
    acme.expect_nothing_more();
}

fn messages_that_share_a_reference_are_kept_apart(engine: Engine) {
    let (carrier, gateway) = start(engine, "customers.globex.password = 'other'");
    let acme = gateway.transceiver();
    let globex = Client::bind(gateway.address(), BindKind::Transceiver, "globex", "other").unwrap();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for index in [1, 2] {
        let part = |body| udh_part(9, index, 2, body);
        theirs.push(globex.submit(&part("d")));
        ours.extend(acme.submit_all(&[
            part("a"),
            Sm { source: text::address("Other"), ..part("b") },
            Sm { destination: text::address("447700900999"), ..part("c") },
        ]));
    }
    acme.expect_delivered(&ours);
    globex.expect_delivered(&theirs);

    let on_handset = |sm: &Sm| (sm.source.clone(), sm.destination.clone(), place(sm).reference);
    let parts = carrier.parts();
    let mut texts = Vec::from_iter(parts.iter().filter(|sm| place(sm).index == 1).map(|first| {
        text::read(parts.iter().filter(|sm| on_handset(sm) == on_handset(first))).unwrap()
    }));
    texts.sort();
    assert_eq!(texts, ["aa", "bb", "cc", "dd"]);
}

fn a_reference_can_be_used_again_for_another_text(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    for [first, second] in [["one ", "two "], ["three ", "four"]] {
        let ids = acme.submit_all(&[udh_part(1, 1, 2, first), udh_part(1, 2, 2, second)]);
        acme.expect_delivered(&ids);
    }
    assert_eq!(carrier.text(), "one two three four");
}

fn a_part_sent_twice_goes_out_once_and_both_ids_get_receipts(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let (first, second) = (udh_part(1, 1, 2, "one"), udh_part(1, 2, 2, "two"));
    // A customer repeats a part when it has lost the response, and so the connection too.
    let mut ids = Vec::new();
    for part in [&first, &first, &second, &second] {
        let transmitter = gateway.bind(BindKind::Transmitter);
        ids.push(transmitter.submit(part));
    }
    let acme = gateway.transceiver();
    acme.expect_delivered(&ids);
    acme.expect_nothing_more();
    assert_eq!(carrier.texts(), ["one", "two", "marker"]);
}

fn a_single_message_leaves_with_every_field_unchanged(engine: Engine) {
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    let sm = Sm {
        service_type: "WAP".into(),
        source: Address { ton: 3, npi: 9, text: "70123".into() },
        destination: Address { ton: 0, npi: 1, text: "+447700900123".into() },
        esm_class: 0x03,
        protocol_id: 0x41,
        priority_flag: 1,
        data_coding: 0xF5,
        short_message: (0..140).map(|n| (n * 37 % 256) as u8).collect(),
        tlvs: vec![tlv(Tlv::DESTINATION_PORT, &[0x0B, 0x84]), tlv(0x1400, b"vendor\0\xFF")],
        ..single("")
    };
    acme.expect_delivered(&[acme.submit(&sm)]);
    assert_eq!(carrier.parts(), [sm]);
}

fn binary_parts_keep_their_bytes_and_other_header_elements(engine: Engine) {
    const PORTS: [u8; 6] = [5, 4, 0x0B, 0x84, 0x23, 0xF0];
    let (carrier, gateway) = start(engine, "");
    let acme = gateway.transceiver();
    // Uneven parts, which a gateway that joined and cut them anew would not keep.
    let bodies: [Bytes; 3] = [(0..100).collect(), (100..128).collect(), (128..=255).collect()];
    let parts = bodies.iter().zip(1..).map(|(body, index)| Sm {
        esm_class: Sm::UDHI,
        data_coding: 4,
        short_message: [&[11, 0, 3, 42, 3, index], &PORTS[..], body].concat().into(),
        ..single("")
    });
    acme.expect_delivered(&acme.submit_all(&Vec::from_iter(parts)));

    let arrived = carrier.parts().into_iter().map(|sm| {
        let (_, segment) = text::open(&sm).unwrap();
        assert_eq!((sm.data_coding, &segment.elements[..]), (4, &PORTS[..]));
        segment.body
    });
    assert_eq!(Vec::from_iter(arrived), bodies);
}

fn a_group_that_never_completes_fails_and_sends_nothing(engine: Engine) {
    let (carrier, gateway) = start(engine, "assembly.timeout = '1s'");
    let acme = gateway.transceiver();
    let ids = acme.submit_all(&[udh_part(1, 1, 3, "one"), udh_part(1, 3, 3, "three")]);
    acme.expect_failed(&ids, State::Rejected, "004");
    assert_eq!(gateway.event("ended")["cause"], "incomplete");
    acme.expect_nothing_more();
    assert_eq!(carrier.texts(), ["marker"]);
}
