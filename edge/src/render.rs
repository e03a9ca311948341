//! From a message to PDUs.

use bytes::Bytes;
use catalogue::Profile;
use proto::events::{Cause, Direction};
use proto::records::{self, Content, Header, Message, Tries};
use smpp::{Address, Sm, Tlv};
use sms::{Alphabet, Concat};
use stream::Timestamp;

use crate::Pdu;
use crate::intake::MAX_TLV_BYTES;

/// Cuts a message anew unless each of its parts already fits on the air.
pub fn fit(message: &mut Message, _profile: &Profile) -> Result<(), Cause> {
    // With parts missing, moving a boundary would misnumber the rest.
    if message.incomplete_of.is_some() {
        return Ok(());
    }
    let segments = || message.contents.iter().map(Content::segment);
    let fitted = sms::split(Alphabet::of(message.header.data_coding as u8), segments().collect())
        .map_err(|_| Cause::TooLong)?;
    if !segments().eq(fitted.iter().cloned()) {
        let mut tlvs: Vec<_> = message.contents.iter().flat_map(|it| &it.tlvs).cloned().collect();
        tlvs.sort_by_key(|tlv| tlv.tag);
        tlvs.dedup_by_key(|tlv| tlv.tag);
        let mut size = 0;
        tlvs.retain(|tlv| {
            size += 4 + tlv.value.len();
            size <= MAX_TLV_BYTES
        });
        let contents = fitted.into_iter().zip(1..).map(|(segment, index)| Content {
            index,
            elements: segment.elements,
            body: segment.body,
            tlvs: tlvs.clone(),
        });
        message.contents = contents.collect();
    }
    Ok(())
}

/// The parts that the peer has not yet taken, in order. They ask for no receipt.
pub fn pdus(message: &Message, tries: &Tries, _profile: &Profile, now: Timestamp) -> Vec<Pdu> {
    let header = &message.header;
    let total = message.incomplete_of.unwrap_or(message.contents.len() as u32);
    let untaken = message.contents.iter().filter(|content| !tries.taken.contains(&content.index));
    let render = |content: &Content| {
        let concat = Concat::new(message.reference as u16, total as u8, content.index as u8);
        let segment = content.segment();
        let udhi = if sms::udh::is_needed(concat, &segment) { Sm::UDHI } else { 0 };
        let tlv = |tlv: &records::Tlv| Tlv { tag: tlv.tag as u16, value: tlv.value.clone() };
        let (source, destination) = addresses(header);
        let mut sm = Sm {
            service_type: header.service_type.clone(),
            source,
            destination,
            esm_class: header.esm_class as u8 | udhi,
            protocol_id: header.protocol_id as u8,
            priority_flag: header.priority_flag as u8,
            replace_if_present: header.replace_if_present as u8,
            data_coding: header.data_coding as u8,
            sm_default_msg_id: header.sm_default_msg_id as u8,
            short_message: sms::udh::write(concat, &segment),
            tlvs: content.tlvs.iter().map(tlv).collect(),
            ..Sm::default()
        };
        if message.has_validity && message.direction() == Direction::Mt {
            sm.validity_period = smpp::time::relative(Timestamp(message.expires_at).since(now));
        }
        if sm.short_message.len() >= usize::from(u8::MAX) {
            let value = std::mem::take(&mut sm.short_message);
            sm.tlvs.push(Tlv { tag: Tlv::MESSAGE_PAYLOAD, value });
        }
        Pdu { index: content.index, sm }
    };
    untaken.map(render).collect()
}

/// The source and the destination.
pub fn addresses(header: &Header) -> (Address, Address) {
    let address = |ton: u32, npi: u32, text: &Bytes| Address {
        ton: ton as u8,
        npi: npi as u8,
        text: text.clone(),
    };
    (
        address(header.source_ton, header.source_npi, &header.source),
        address(header.destination_ton, header.destination_npi, &header.destination),
    )
}
