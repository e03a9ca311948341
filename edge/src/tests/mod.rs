//! PDUs in and out. A profile is given as the keys of its table.

mod addresses;
mod alphabets;
mod fields;
mod parts;
mod property;
mod refitting;
mod verdicts;

use bytes::Bytes;
use catalogue::{Catalogue, Profile};
use proto::events::{Cause, Direction};
use proto::records::{Id, Message, Part, Tries};
use smpp::{Address, Sm, Status, Tlv};
use stream::Timestamp;

use super::*;

const PORTS: &[u8] = b"\x05\x04\x0B\x84\x23\xF0";

fn profile(keys: &str) -> Profile {
    let text = format!("[customers.acme]\npassword = 'pw'\nprofile = {{ {keys} }}");
    Catalogue::parse(&text).unwrap().customer("acme").unwrap().profile.clone()
}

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

fn coded(data_coding: u8, body: &[u8]) -> Sm {
    Sm { data_coding, ..sm(0, body, &[]) }
}

fn payload(data_coding: u8, body: &[u8]) -> Sm {
    Sm { data_coding, ..sm(0, b"", &[(Tlv::MESSAGE_PAYLOAD, body)]) }
}

/// With the reference that [`joined`] gives every message.
fn part(index: u8, total: u8, elements: &[u8], body: &[u8]) -> Sm {
    let header = [&[elements.len() as u8 + 5], elements, &[0, 3, 9, total, index]].concat();
    sm(Sm::UDHI, &[&header, body].concat(), &[])
}

fn sar_part(index: u8, total: u8, body: &[u8]) -> Sm {
    sm(0, body, &[(0x020C, &[0, 9]), (0x020E, &[total]), (0x020F, &[index])])
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn take_from(sm: Sm, direction: Direction, profile: &Profile) -> Result<Part, Status> {
    intake(sm, Origin { direction, account: "acme", bind: 1, profile }, Id::default(), Timestamp(0))
}

fn take(sm: Sm) -> Result<Part, Status> {
    take_from(sm, Direction::Mt, &Profile::default())
}

fn take_mo(sm: Sm) -> Result<Part, Status> {
    take_from(sm, Direction::Mo, &Profile::default())
}

/// What the assembler makes of these PDUs.
fn joined(sms: &[Sm], direction: Direction, from: &Profile) -> Message {
    let parts: Vec<_> =
        sms.iter().map(|sm| take_from(sm.clone(), direction, from).unwrap()).collect();
    let total = parts[0].total;
    Message {
        direction: direction.into(),
        header: parts[0].header.clone(),
        incomplete_of: Some(total).filter(|total| *total as usize > parts.len()),
        contents: parts.into_iter().map(|part| part.content).collect(),
        reference: 9,
        ..Message::default()
    }
}

fn submitted(sms: &[Sm]) -> Message {
    joined(sms, Direction::Mt, &Profile::default())
}

fn render(message: &Message, taken: &[u32], to: &Profile) -> Vec<Sm> {
    let tries = Tries { taken: taken.into(), ..Tries::default() };
    pdus(message, &tries, to, Timestamp(0)).into_iter().map(|pdu| pdu.sm).collect()
}

fn send(mut message: Message, to: &Profile) -> Result<Vec<Sm>, Cause> {
    fit(&mut message, to)?;
    assert!(!needs_refit(&message, &Tries::default(), to));
    Ok(render(&message, &[], to))
}

/// What leaves for PDUs that make up one message, which is the same for an MT and an MO.
#[track_caller]
fn try_relay(sms: &[Sm], from: &str, to: &str) -> Result<Vec<Sm>, Cause> {
    let [mt, mo] = [Direction::Mt, Direction::Mo]
        .map(|way| send(joined(sms, way, &profile(from)), &profile(to)));
    assert_eq!(mt, mo);
    mt
}

#[track_caller]
fn relay(sms: &[Sm], from: &str, to: &str) -> Vec<Sm> {
    try_relay(sms, from, to).unwrap()
}

fn sizes(sms: &[Sm]) -> Vec<usize> {
    sms.iter().map(|sm| sm.body().len()).collect()
}
