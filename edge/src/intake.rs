//! From a peer's PDU to a part.

use std::time::Duration;

use catalogue::Profile;
use proto::events::Direction;
use proto::records::{self, Content, Handle, Header, Id, Part};
use smpp::{Sm, Status, Tlv};
use sms::{Alphabet, Concat, Segment};
use stream::Timestamp;

/// Several times what fits on the air. It bounds what one open group can hold.
const MAX_CONCATENATED_BYTES: usize = 1024;
pub const MAX_TLV_BYTES: usize = 1024;
const LONGEST_SCHEDULE: Duration = Duration::from_secs(366 * 24 * 3600);
const SAR: [u16; 3] = [Tlv::SAR_MSG_REF_NUM, Tlv::SAR_TOTAL_SEGMENTS, Tlv::SAR_SEGMENT_SEQNUM];

/// The bind that a PDU came on.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub direction: Direction,
    pub account: &'a str,
    pub bind: u64,
    pub profile: &'a Profile,
}

/// An error is the status with which to refuse the PDU.
pub fn intake(sm: Sm, origin: Origin, id: Id, now: Timestamp) -> Result<Part, Status> {
    let (scheduled_at, valid_until) = match origin.direction {
        Direction::Mt => check_submit(&sm, now)?,
        _ => (None, None),
    };
    let (concat, segment) = read_user_data(&sm)?;
    let size = segment.elements.len() + segment.body.len();
    if concat.is_some() && size > MAX_CONCATENATED_BYTES
        || sms::count(Alphabet::of(sm.data_coding), &segment).is_err()
    {
        return Err(Status::INVALID_MESSAGE_LENGTH);
    }

    let carried = |tlv: &Tlv| tlv.tag != Tlv::MESSAGE_PAYLOAD && !SAR.contains(&tlv.tag);
    let tlvs = sm.tlvs.into_iter().filter(carried);
    let tlvs: Vec<_> =
        tlvs.map(|tlv| records::Tlv { tag: tlv.tag.into(), value: tlv.value }).collect();
    if tlvs.iter().map(|tlv| 4 + tlv.value.len()).sum::<usize>() > MAX_TLV_BYTES {
        return Err(Status::INVALID_TLV_LENGTH);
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
            source: sm.source.text,
            source_ton: sm.source.ton.into(),
            source_npi: sm.source.npi.into(),
            destination: sm.destination.text,
            destination_ton: sm.destination.ton.into(),
            destination_npi: sm.destination.npi.into(),
            service_type: sm.service_type,
            esm_class: (sm.esm_class & !Sm::UDHI).into(),
            protocol_id: sm.protocol_id.into(),
            priority_flag: sm.priority_flag.into(),
            replace_if_present: sm.replace_if_present.into(),
            data_coding: sm.data_coding.into(),
            sm_default_msg_id: sm.sm_default_msg_id.into(),
        },
        reference: reference.into(),
        total: total.into(),
        content: Content {
            index: index.into(),
            elements: segment.elements,
            body: segment.body,
            tlvs,
        },
    })
}

/// Returns the schedule and the end of the validity.
fn check_submit(sm: &Sm, now: Timestamp) -> Result<(Option<u64>, Option<u64>), Status> {
    if sms::number::normalise(&sm.destination.text).is_empty() {
        return Err(Status::INVALID_DESTINATION);
    }
    let payload = sm.tlv(Tlv::MESSAGE_PAYLOAD).filter(|tlv| !tlv.value.is_empty());
    if !sm.short_message.is_empty() && payload.is_some_and(|tlv| tlv.value != sm.short_message) {
        return Err(Status::TLV_NOT_ALLOWED);
    }
    let time = |field, status| smpp::time::parse(field, now.0).map_err(|_| status);
    let scheduled_at = time(&sm.schedule_delivery_time, Status::INVALID_SCHEDULE)?;
    if scheduled_at > Some((now + LONGEST_SCHEDULE).0) {
        return Err(Status::INVALID_SCHEDULE);
    }
    Ok((scheduled_at, time(&sm.validity_period, Status::INVALID_EXPIRY)?))
}

fn read_user_data(sm: &Sm) -> Result<(Option<Concat>, Segment), Status> {
    let (concat, segment) = match sm.has_udh() {
        true => sms::udh::parse(sm.body()).map_err(|_| Status::INVALID_ESM_CLASS)?,
        false => (None, Segment::plain(sm.body().clone())),
    };
    let sar = || {
        let [reference, total, index] = SAR.map(|tag| sm.tlv(tag).and_then(Tlv::number));
        Concat::new(reference?.try_into().ok()?, total?.try_into().ok()?, index?.try_into().ok()?)
    };
    Ok((concat.or_else(sar), segment))
}
