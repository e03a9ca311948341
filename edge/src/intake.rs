//! From a peer's PDU to a part.

use std::time::Duration;

use catalogue::Profile;
use proto::events::Direction;
use proto::records::{self, Content, Handle, Header, Id, Part};
use smpp::{Sm, Status};
use sms::{Alphabet, Concat};
use stream::Timestamp;

use crate::{address, tlvs, user_data};

/// Several times what fits on the air. It bounds what one open group can hold.
const MAX_CONCATENATED_BYTES: usize = 1024;
pub const LONGEST_SCHEDULE: Duration = Duration::from_secs(366 * 24 * 3600);

/// The bind that a PDU came on.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub direction: Direction,
    pub account: &'a str,
    pub bind: u64,
    pub profile: &'a Profile,
}

impl Origin<'_> {
    pub(crate) fn customer(&self) -> Option<&str> {
        (self.direction == Direction::Mt).then_some(self.account)
    }

    pub(crate) fn supplier(&self) -> Option<&str> {
        self.customer().is_none().then_some(self.account)
    }
}

/// An error is the status with which to refuse the PDU.
pub fn intake(sm: Sm, origin: Origin, id: Id, now: Timestamp) -> Result<Part, Status> {
    let (scheduled_at, valid_until) = match origin.direction {
        Direction::Mt => check_submit(&sm, now)?,
        _ => (None, None),
    };
    let profile = &origin.profile.text;
    let data_coding = profile.read_data_coding(sm.data_coding);
    let alphabet = Alphabet::of(data_coding);
    let (concat, segment) = user_data::read(&sm, alphabet, origin)?;
    let size = segment.elements.len() + segment.body.len();
    if concat.is_some() && size > MAX_CONCATENATED_BYTES || sms::count(alphabet, &segment).is_err()
    {
        return Err(Status::INVALID_MESSAGE_LENGTH);
    }

    let tlvs = sm.tlvs.into_iter().filter(|tlv| !user_data::is_consumed(tlv.tag));
    let tlvs: Vec<_> =
        tlvs.map(|tlv| records::Tlv { tag: tlv.tag.into(), value: tlv.value }).collect();
    if tlvs.iter().map(tlvs::size).sum::<usize>() > tlvs::MAX_BYTES {
        return Err(Status::INVALID_TLV_LENGTH);
    }

    let source = address::read(sm.source, profile);
    let mut destination = address::read(sm.destination, profile);
    if let (Some(default), []) = (&profile.default_destination, &destination.text[..]) {
        destination.text = default.clone().into();
    }
    let Concat { reference, total, index } =
        concat.unwrap_or(Concat { reference: 0, total: 1, index: 1 });
    Ok(Part {
        handle: Handle {
            id,
            registered_delivery: sm.registered_delivery.into(),
            ..Handle::default()
        },
        direction: origin.direction.into(),
        account: origin.account.into(),
        bind: origin.bind,
        received_at: now.0,
        scheduled_at,
        valid_until,
        header: Header {
            source: source.text,
            source_ton: source.ton.into(),
            source_npi: source.npi.into(),
            destination: destination.text,
            destination_ton: destination.ton.into(),
            destination_npi: destination.npi.into(),
            service_type: sm.service_type,
            esm_class: (sm.esm_class & !Sm::UDHI).into(),
            protocol_id: sm.protocol_id.into(),
            priority_flag: sm.priority_flag.into(),
            replace_if_present: sm.replace_if_present.into(),
            data_coding: data_coding.into(),
            sm_default_msg_id: sm.sm_default_msg_id.into(),
            ..Header::default()
        },
        reference: reference.into(),
        total: total.into(),
        content: Content {
            index: index.into(),
            elements: segment.elements,
            body: segment.body,
            tlvs,
            arrived: None,
        },
        callback: None,
        charge: None,
    })
}

/// Returns the schedule and the end of the validity.
fn check_submit(sm: &Sm, now: Timestamp) -> Result<(Option<u64>, Option<u64>), Status> {
    if sms::number::normalise(&sm.destination.text).is_empty() {
        return Err(Status::INVALID_DESTINATION);
    }
    if sms::number::is_overlong_name(&sm.source.text) {
        return Err(Status::INVALID_SOURCE);
    }
    let time = |field, status| smpp::time::parse(field, now.0).map_err(|_| status);
    let scheduled_at = time(&sm.schedule_delivery_time, Status::INVALID_SCHEDULE)?;
    if scheduled_at > Some((now + LONGEST_SCHEDULE).0) {
        return Err(Status::INVALID_SCHEDULE);
    }
    Ok((scheduled_at, time(&sm.validity_period, Status::INVALID_EXPIRY)?))
}
