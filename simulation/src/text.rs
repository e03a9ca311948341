//! A message as its sender means it. Each has a handset to itself, by which it is known anywhere.

use bytes::Bytes;
use fastrand::Rng;
use smpp::{Address, Sm, Tlv};

use crate::scene::{Account, Ms};

/// What one part of a long message holds of 8-bit data.
const PART_BYTES: usize = 134;
const VENDOR_TLV: u16 = 0x1400;

/// What suppliers do with its last part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Delivered,
    Undeliverable,
    Refused,
    NoReceipt,
    /// Its first choice refuses every part, with a status that allows another supplier.
    Barred,
    /// The same, but only for the last part.
    BarredLate,
}

pub struct Text {
    pub from: Account,
    pub to: Account,
    pub at: Ms,
    pub fate: Fate,
    /// What the sender sends.
    pub pdus: Vec<Sm>,
    /// What the far side must get, apart from the concatenation header.
    pub parts: Vec<Sm>,
}

impl Text {
    pub fn new(number: usize, from: Account, to: Account, at: Ms, rng: &mut Rng) -> Self {
        let address = |text: String| Address { ton: 1, npi: 1, text: text.into() };
        let (source, destination) = match (from, to) {
            (Account::Customer(customer), Account::Supplier(supplier)) => {
                (format!("7000{customer}"), format!("44{supplier}77009{number:03}"))
            }
            (_, Account::Customer(to) | Account::Supplier(to)) => {
                (format!("44077009{number:03}"), format!("7000{to}"))
            }
        };
        let is_mt = matches!(from, Account::Customer(_));
        let shared = Sm {
            service_type: Bytes::from_static(b"CMT"),
            source: address(source),
            destination: address(destination),
            protocol_id: rng.u8(..),
            priority_flag: rng.u8(..4),
            registered_delivery: if is_mt { [0, 1, 1, 1, 1, 2, 3][rng.usize(..7)] } else { 0 },
            data_coding: 4,
            tlvs: vec![Tlv { tag: VENDOR_TLV, value: noise(2, rng) }],
            ..Sm::default()
        };
        let with_body = |short_message| Sm { short_message, ..shared.clone() };
        let (pdus, parts);
        if rng.u8(..8) == 0 {
            let value = noise(rng.usize(141..400), rng);
            parts = value.chunks(PART_BYTES).map(|it| with_body(value.slice_ref(it))).collect();
            let mut whole = shared.clone();
            whole.tlvs.push(Tlv { tag: Tlv::MESSAGE_PAYLOAD, value });
            pdus = vec![whole];
        } else {
            let total = [1, 1, 1, 1, 2, 2, 3, 5][rng.usize(..8)];
            parts = Vec::from_iter((0..total).map(|_| with_body(noise(rng.usize(4..20), rng))));
            pdus = concatenate(&parts, rng);
        }
        Self { from, to, at, fate: Fate::Delivered, pdus, parts }
    }

    /// The number of the text whose handset this is.
    pub fn number(handset: &[u8]) -> Option<usize> {
        str::from_utf8(handset.last_chunk::<3>()?).ok()?.parse().ok()
    }

    pub fn is_mt(&self) -> bool {
        matches!(self.from, Account::Customer(_))
    }

    pub fn is_barred(&self) -> bool {
        matches!(self.fate, Fate::Barred | Fate::BarredLate)
    }

    /// What this supplier does with a part, counted from 0.
    pub fn fate_at(&self, supplier: Account, part: usize) -> Fate {
        match self.fate {
            _ if self.is_barred() && supplier != self.to => Fate::Delivered,
            fate if fate == Fate::Barred || part + 1 == self.parts.len() => fate,
            _ => Fate::Delivered,
        }
    }

    pub fn has_validity(&self) -> bool {
        !self.pdus[0].validity_period.is_empty()
    }

    /// Whether its sender leaves out a part.
    pub fn is_broken(&self) -> bool {
        self.pdus.len() < self.parts.len() && self.pdus[0].tlv(Tlv::MESSAGE_PAYLOAD).is_none()
    }

    pub fn wants_receipt(&self, is_success: bool) -> bool {
        [false, true, !is_success, is_success][usize::from(self.pdus[0].registered_delivery)]
    }

    /// A PDU's part, counted from 0, and its reference. `None` if it is not as it was sent.
    pub fn recognise(&self, mut sm: Sm) -> Option<(usize, Option<u8>)> {
        let (part, reference) = match (sm.has_udh(), &sm.short_message[..]) {
            (false, _) if self.parts.len() == 1 => (0, None),
            (true, &[5, 0, 3, reference, total, index, ..])
                if usize::from(total) == self.parts.len() =>
            {
                sm.short_message = sm.short_message.slice(6..);
                sm.esm_class &= !Sm::UDHI;
                (usize::from(index).checked_sub(1)?, Some(reference))
            }
            _ => return None,
        };
        let expected = self.parts.get(part)?;
        let Sm { registered_delivery, .. } = *expected;
        let is_same = Sm { registered_delivery, validity_period: Bytes::new(), ..sm } == *expected;
        is_same.then_some((part, reference))
    }
}

fn noise(length: usize, rng: &mut Rng) -> Bytes {
    (0..length).map(|_| rng.u8(..)).collect()
}

/// In one of the three ways that senders do it.
fn concatenate(parts: &[Sm], rng: &mut Rng) -> Vec<Sm> {
    let (way, reference, total) = (rng.u8(..3), rng.u8(..), parts.len() as u8);
    let mark = |(part, index): (&Sm, u8)| {
        let mut sm = part.clone();
        let header = match way {
            _ if total == 1 => return sm,
            0 => vec![5, 0, 3, reference, total, index],
            1 => vec![6, 8, 4, 1, reference, total, index],
            _ => {
                let tlv = |tag, value: &[u8]| Tlv { tag, value: Bytes::copy_from_slice(value) };
                sm.tlvs.push(tlv(Tlv::SAR_MSG_REF_NUM, &[0, reference]));
                sm.tlvs.push(tlv(Tlv::SAR_TOTAL_SEGMENTS, &[total]));
                sm.tlvs.push(tlv(Tlv::SAR_SEGMENT_SEQNUM, &[index]));
                return sm;
            }
        };
        let short_message = [&header[..], &part.short_message].concat().into();
        Sm { esm_class: Sm::UDHI, short_message, ..sm }
    };
    parts.iter().zip(1..).map(mark).collect()
}
