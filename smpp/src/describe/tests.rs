use bytes::BytesMut;

use super::*;
use crate::codec::encode;
use crate::{Sm, Tlv};

fn pdu(command: Command, status: u32, body: &[u8]) -> BytesMut {
    let (mut out, header) =
        (BytesMut::new(), Header { command, status: Status(status), sequence: 7 });
    encode::frame(&mut out, header, |out| out.extend_from_slice(body));
    out
}

fn shown(frame: &[u8], with_text: bool) -> String {
    let fields = describe(frame, Way::Received, with_text).fields;
    Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
}

fn delivered(esm_class: u8, text: &[u8], tlvs: &[(u16, &'static str)]) -> BytesMut {
    let tlvs = tlvs.iter().map(|&(tag, value)| Tlv { tag, value: value.into() }).collect();
    let sm = Sm { esm_class, short_message: text.to_vec().into(), tlvs, ..Sm::default() };
    let mut out = BytesMut::new();
    encode::sm(&mut out, Command::DELIVER_SM, 7, &sm, true).unwrap();
    out
}

#[test]
fn a_password_is_masked_wherever_a_peer_puts_it() {
    let bodies = [
        "acme\0s3cret\0\0\x34\0\0\0",
        "acmes3cret\0\0\x34\0\0\0",
        "acme\0\0s3cret\0\x34\0\0\0",
        "acme\0\0\0s3cret\0\0\x34\0\0\0",
        "acme\0s3cret",
    ];
    for body in bodies {
        for (command, status) in [
            (Command::BIND_RECEIVER, 0),
            (Command::OUTBIND, 0),
            (Command(0x0900_0000), 0),
            (Command::GENERIC_NACK, 0),
            (Command::BIND_RECEIVER.response(), 0x0E),
        ] {
            let shown = shown(&pdu(command, status, body.as_bytes()), true);
            assert!(!shown.contains("cret") && !shown.contains("0x73"), "{shown}");
        }
    }
}

#[test]
fn our_own_bind_shows_all_but_its_password() {
    let frame = pdu(Command::BIND_TRANSCEIVER, 0, b"sluice\0pw\0VMA\0\x34\0\0\0");
    let Description { command, sequence, status, fields } = describe(&frame, Way::Sent, true);
    assert_eq!((&*command, sequence, status), ("bind_transceiver", 7, None));
    assert_eq!(Vec::from_iter(fields.iter().map(|it| &it.1)), ["sluice", MASK, "VMA", "0x34"]);
    assert_eq!(claimed_name(&frame).as_deref(), Some("sluice"));
}

#[test]
fn text_and_vendors_tlvs_are_hidden_unless_asked_for() {
    let tlvs = [(Tlv::MESSAGE_PAYLOAD, "\x30code"), (0x1400, "x"), (Tlv::SOURCE_PORT, "\0\x09")];
    let frame = delivered(Sm::UDHI, b"\x05\0\x03\x2A\x02\x01\x1B[2J", &tlvs);
    assert_eq!(
        shown(&frame, false),
        "esm_class=0x40 udh=0500032a0201 short_message=[4 bytes hidden] \
         message_payload=[5 bytes hidden] tlv_0x1400=[1 byte hidden] source_port=9"
    );
    assert!(shown(&frame, true).contains(r"=\x1b[2J message_payload=0code tlv_0x1400=x"));
}

#[test]
fn a_receipt_shows_its_id_and_state_but_not_the_text_that_it_echoes() {
    for (text, expected) in [
        (
            "id:7 done date:27 stat:DELIVRD Text:4711",
            "id:7 done date:27 stat:DELIVRD Text:[4 bytes hidden]",
        ),
        ("id:7 text:4711 stat:UNDELIV", "id:7 text:[17 bytes hidden] stat=UNDELIV"),
        ("id:7 stat:EXPIRED err:0text:4711", "id:7 stat:EXPIRED [14 bytes hidden]"),
        ("id:7 stat:DELIVRD", "id:7 stat:DELIVRD"),
    ] {
        let shown = shown(&delivered(4, text.as_bytes(), &[]), false);
        assert_eq!(shown, format!("esm_class=0x04 short_message={expected}"));
    }
    assert_eq!(shown(&delivered(0, b"id:7 stat:X", &[]), false), "short_message=[11 bytes hidden]");
}

#[test]
fn a_wrong_sm_length_gives_no_text_away() {
    for length in 0..=40 {
        let body = [&[0; 16][..], &[length], b"your code is 4711"].concat();
        let shown = shown(&pdu(Command::SUBMIT_SM, 0, &body), false);
        assert!(!shown.contains("4711") && !shown.contains("0x796f"), "{shown}");
    }
    let overrun = pdu(Command::DELIVER_SM, 0, &[&[0; 16][..], b"\x10only 8 b"].concat());
    assert!(shown(&overrun, true).ends_with(r"\x10only 8 b"), "{}", shown(&overrun, true));
}
