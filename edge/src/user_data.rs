//! Finds a PDU's body, and its place in a long message.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use proto::events::Direction;
use smpp::{Sm, Status, Tlv};
use sms::gsm::packing::{self, Place};
use sms::{Alphabet, Concat, Segment, udh};

use crate::Origin;

const SAR: [u16; 3] = [Tlv::SAR_MSG_REF_NUM, Tlv::SAR_TOTAL_SEGMENTS, Tlv::SAR_SEGMENT_SEQNUM];

static UNFLAGGED_HEADERS: AtomicU64 = AtomicU64::new(0);
static ZERO_FILLINGS: AtomicU64 = AtomicU64::new(0);

/// How many parts this process has taken as text although they seemed to start with a header.
pub fn unflagged_headers() -> u64 {
    UNFLAGGED_HEADERS.load(Ordering::Relaxed)
}

/// Whether a TLV is read here, and so is not passed on.
pub(crate) fn is_consumed(tag: u16) -> bool {
    tag == Tlv::MESSAGE_PAYLOAD || SAR.contains(&tag)
}

/// A customer can mend a doubtful submit, so it is refused. Nobody can mend an MO, so it is read
/// as well as it can be.
pub(crate) fn read(
    sm: &Sm,
    alphabet: Alphabet,
    origin: Origin,
) -> Result<(Option<Concat>, Segment), Status> {
    let is_strict = origin.direction == Direction::Mt;
    let user_data = user_data(sm, is_strict)?;
    let (in_header, mut segment) = match sm.has_udh() {
        true => udh::parse(user_data).map_err(|_| Status::INVALID_ESM_CLASS)?,
        false => unflagged(user_data, origin),
    };
    let in_tlvs = sar(sm).or_else(|status| if is_strict { Err(status) } else { Ok(None) })?;
    let place = |concat: Concat| (concat.total, concat.index);
    if is_strict && in_header.zip(in_tlvs).is_some_and(|(one, other)| place(one) != place(other)) {
        return Err(Status::INVALID_TLV_VALUE);
    }
    let concat = in_header.or(in_tlvs);
    if origin.profile.text.shape.packs(alphabet) {
        let place = Place {
            header_len: user_data.len() - segment.body.len(),
            ends_message: concat.is_none_or(Concat::is_last),
        };
        if packing::is_zero_filled(&segment.body, place)
            && let Some(count) = count_for_log(&ZERO_FILLINGS)
        {
            tracing::warn!(
                customer = origin.customer(),
                supplier = origin.supplier(),
                "packed text from {} ends in seven zero bits ({count} such so far), which are \
                 dropped as filling; to end a message with @ there, the peer must add a CR",
                origin.account
            );
        }
        segment.body = packing::unpack(&segment.body, place).into();
    }
    Ok((concat, segment))
}

fn user_data(sm: &Sm, is_strict: bool) -> Result<&Bytes, Status> {
    let short = &sm.short_message;
    if sm.broken_tlv == Some(Tlv::MESSAGE_PAYLOAD) && (is_strict || short.is_empty()) {
        return Err(Status::INVALID_TLV_LENGTH);
    }
    match sm.tlv(Tlv::MESSAGE_PAYLOAD).map(|tlv| &tlv.value) {
        Some(payload)
            if is_strict && !payload.is_empty() && !short.is_empty() && payload != short =>
        {
            Err(Status::TLV_NOT_ALLOWED)
        }
        Some(payload) if payload.len() > short.len() => Ok(payload),
        _ => Ok(short),
    }
}

fn unflagged(user_data: &Bytes, origin: Origin) -> (Option<Concat>, Segment) {
    if let Some((concat, segment)) = udh::guess(user_data) {
        if origin.profile.text.guess_udh {
            return (Some(concat), segment);
        }
        if let Some(count) = count_for_log(&UNFLAGGED_HEADERS) {
            tracing::warn!(
                customer = origin.customer(),
                supplier = origin.supplier(),
                "a part from {} seems to start with a header but has no UDHI bit ({count} such so \
                 far), so it is passed on as it is; if handsets show stray characters, set \
                 guess_udh = true in that profile",
                origin.account
            );
        }
    }
    (None, Segment::plain(user_data.clone()))
}

/// Counts one more, and returns the count at the 1st, 2nd, 4th and so on.
fn count_for_log(counter: &AtomicU64) -> Option<u64> {
    Some(counter.fetch_add(1, Ordering::Relaxed) + 1).filter(|count| count.is_power_of_two())
}

/// SMPP says to ignore each of the three TLVs unless the other two are there.
fn sar(sm: &Sm) -> Result<Option<Concat>, Status> {
    if sm.broken_tlv.is_some_and(|tag| SAR.contains(&tag)) {
        return Err(Status::INVALID_TLV_LENGTH);
    }
    let [Some(reference), Some(total), Some(index)] = SAR.map(|tag| sm.tlv(tag)) else {
        return Ok(None);
    };
    Ok(Concat::new(number(reference)?, number(total)?, number(index)?))
}

fn number<T: TryFrom<u32>>(tlv: &Tlv) -> Result<T, Status> {
    let number = tlv.number().ok_or(Status::INVALID_TLV_LENGTH)?;
    number.try_into().map_err(|_| Status::INVALID_TLV_VALUE)
}

/// The TLVs that give a part's place.
pub(crate) fn write_sar(Concat { reference, total, index }: Concat) -> impl Iterator<Item = Tlv> {
    let values = [reference.to_be_bytes().to_vec(), vec![total], vec![index]];
    SAR.into_iter().zip(values).map(|(tag, value)| Tlv { tag, value: value.into() })
}
