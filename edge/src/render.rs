//! From a message to PDUs.

use bytes::Bytes;
use catalogue::profile::{Profile, ValidityFormat};
use proto::events::Direction;
use proto::records::{Content, Message, Tries};
use smpp::{Sm, Tlv};
use sms::{Alphabet, Concat, Method, Shape};
use stream::Timestamp;

use crate::tlvs::Forwarding;
use crate::{Pdu, address, convert, fit, user_data};

/// The most that SMPP lets short_message hold.
pub(crate) const MAX_SHORT_MESSAGE: usize = 254;

/// The parts that the peer has not yet taken, in order. They ask for no receipt.
///
/// If the profile has changed since [`fit`](crate::fit()), the parts keep their number, method
/// and alphabet, to agree with those that are taken. Only if the peer would now misread them is
/// each converted by itself, and the peer may then refuse one that grew.
pub fn pdus(message: &Message, tries: &Tries, profile: &Profile, now: Timestamp) -> Vec<Pdu> {
    let header = &message.header;
    let converted = match convert::is_unambiguous(message, &profile.text) {
        true => None,
        false => convert::convert(message, &profile.text).or_else(|| convert::force(message)),
    };
    let standard = converted.as_ref().map_or(header.data_coding as u8, |it| it.data_coding);
    let data_coding = profile.text.value_for(standard).unwrap_or(standard);
    let alphabet = Alphabet::of(standard);
    let shape = Shape { method: fit::method(message, profile), ..profile.text.shape };
    let forwarding = Forwarding::new(message, profile);
    let total = message.incomplete_of.unwrap_or(message.contents.len() as u32);

    let render = |(at, content): (usize, &Content)| {
        let segment =
            converted.as_ref().map_or_else(|| content.segment(), |it| it.segments[at].clone());
        let concat = Concat::new(message.reference as u16, total as u8, content.index as u8);
        let (mut short_message, has_udh) = shape.write(alphabet, concat, &segment);
        let mut tlvs = forwarding.of(content);
        if let (Some(concat), Method::Sar) = (concat, shape.method) {
            tlvs.extend(user_data::write_sar(concat));
        }
        if short_message.len() > MAX_SHORT_MESSAGE
            || shape.method == Method::Payload
                && !shape.fits_alone(alphabet, &segment.elements, &segment.body)
        {
            tlvs.push(Tlv { tag: Tlv::MESSAGE_PAYLOAD, value: std::mem::take(&mut short_message) });
        }
        let (source, destination) = address::write(header, message.direction(), profile);
        let sm = Sm {
            service_type: header.service_type.clone(),
            source,
            destination,
            esm_class: header.esm_class as u8 | if has_udh { Sm::UDHI } else { 0 },
            protocol_id: header.protocol_id as u8,
            priority_flag: header.priority_flag as u8,
            validity_period: validity(message, profile.text.validity_format, now),
            replace_if_present: header.replace_if_present as u8,
            data_coding,
            sm_default_msg_id: header.sm_default_msg_id as u8,
            short_message,
            tlvs,
            ..Sm::default()
        };
        Pdu { index: content.index, sm }
    };
    let contents = message.contents.iter().enumerate();
    contents.filter(|(_, content)| !tries.taken.contains(&content.index)).map(render).collect()
}

fn validity(message: &Message, format: ValidityFormat, now: Timestamp) -> Bytes {
    match format {
        _ if !message.has_validity || message.direction() != Direction::Mt => Bytes::new(),
        ValidityFormat::Omit => Bytes::new(),
        ValidityFormat::Relative => smpp::time::relative(Timestamp(message.expires_at).since(now)),
        ValidityFormat::Absolute => smpp::time::utc(message.expires_at),
    }
}
