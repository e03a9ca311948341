//! PDUs to submit. Headers are spelt out here, so that they do not share the gateway's mistakes.

use bytes::Bytes;
use simulator::text;
use smpp::{Sm, Tlv};
use sms::Concat;

pub const SENDER: &str = "Acme";
pub const HANDSET: &str = "447700900123";

/// A GSM text that takes this many parts, no two alike.
pub fn long_text(parts: usize) -> String {
    (0..parts * 30).map(|word| format!("{word:04} ")).collect()
}

/// A whole message that asks for a receipt. Keep to letters that GSM and ASCII share.
pub fn single(body: &str) -> Sm {
    Sm {
        source: text::address(SENDER),
        destination: text::address(HANDSET),
        registered_delivery: 1,
        short_message: Bytes::copy_from_slice(body.as_bytes()),
        ..Sm::default()
    }
}

pub fn udh_part(reference: u8, index: u8, total: u8, body: &str) -> Sm {
    with_header(&[5, 0, 3, reference, total, index], body)
}

pub fn udh16_part(reference: u16, index: u8, total: u8, body: &str) -> Sm {
    let [high, low] = reference.to_be_bytes();
    with_header(&[6, 8, 4, high, low, total, index], body)
}

fn with_header(header: &[u8], body: &str) -> Sm {
    let short_message = [header, body.as_bytes()].concat().into();
    Sm { esm_class: Sm::UDHI, short_message, ..single("") }
}

pub fn sar_part(reference: u16, index: u8, total: u8, body: &str) -> Sm {
    let tlvs = vec![
        tlv(Tlv::SAR_MSG_REF_NUM, &reference.to_be_bytes()),
        tlv(Tlv::SAR_TOTAL_SEGMENTS, &[total]),
        tlv(Tlv::SAR_SEGMENT_SEQNUM, &[index]),
    ];
    Sm { tlvs, ..single(body) }
}

pub fn tlv(tag: u16, value: &[u8]) -> Tlv {
    Tlv { tag, value: Bytes::copy_from_slice(value) }
}

/// Where a part of a long message stands.
#[track_caller]
pub fn place(sm: &Sm) -> Concat {
    text::open(sm).unwrap().0.expect("it is part of a long message")
}
