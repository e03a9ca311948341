//! Appends whole frames to an output buffer.

use bytes::{BufMut, Bytes, BytesMut};
use rusmpp::encode::owned::Encode;
use rusmpp::pdus::{BindTransceiver, SubmitSm};
use rusmpp::values::ServiceType;

use super::decode::until_nul;
use super::{Command, Header, MAX_FRAME_LEN};
use crate::{Address, Bind, Cancel, Query, QueryReport, Sm, Status, Tlv, VERSION_3_4, time};

/// What we call ourselves in a bind response.
const SYSTEM_ID: &[u8] = b"SMSluice";

pub fn frame(out: &mut BytesMut, header: Header, body: impl FnOnce(&mut BytesMut)) {
    let start = out.len();
    let words = [0, header.command.0, header.status.0, header.sequence].map(u32::to_be_bytes);
    // Saves an empty buffer from growing in many small steps.
    out.reserve(512);
    out.extend_from_slice(words.as_flattened());
    body(out);
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// A PDU with no body.
pub fn bare(out: &mut BytesMut, command: Command, status: Status, sequence: u32) {
    frame(out, Header { command, status, sequence }, |_| {});
}

/// An error response. Its body, if it is to have one, is its fields left empty.
pub fn error(out: &mut BytesMut, header: Header, with_body: bool) {
    let length = if with_body { mandatory_fields(header.command) } else { 0 };
    frame(out, header, |out| out.put_bytes(0, length));
}

fn mandatory_fields(response: Command) -> usize {
    match response.request() {
        Command::QUERY_SM => 4,
        Command::SUBMIT_MULTI => 2,
        Command::BROADCAST_SM | Command::QUERY_BROADCAST_SM => 1,
        request => usize::from(request.is_message() || request.bind_kind().is_some()),
    }
}

pub fn accepted(out: &mut BytesMut, request: Command, sequence: u32, message_id: &[u8]) {
    frame(out, ok(request.response(), sequence), |out| {
        if request != Command::CANCEL_SM {
            put_string(out, message_id);
        }
    });
}

pub fn query(out: &mut BytesMut, sequence: u32, query: &Query) {
    frame(out, ok(Command::QUERY_SM, sequence), |out| {
        put_string(out, &query.message_id);
        put_address(out, &query.source);
    });
}

pub fn report(out: &mut BytesMut, sequence: u32, report: &QueryReport) {
    frame(out, ok(Command::QUERY_SM.response(), sequence), |out| {
        put_string(out, &report.message_id);
        put_string(out, &report.final_date);
        out.extend_from_slice(&[report.state, report.error]);
    });
}

pub fn cancel(out: &mut BytesMut, sequence: u32, cancel: &Cancel) {
    frame(out, ok(Command::CANCEL_SM, sequence), |out| {
        put_string(out, &cancel.service_type);
        put_string(out, &cancel.message_id);
        put_address(out, &cancel.source);
        put_address(out, &cancel.destination);
    });
}

pub fn bind(out: &mut BytesMut, sequence: u32, bind: &Bind) {
    frame(out, ok(Command::bind(bind.kind), sequence), |out| match strict_bind(bind) {
        Some(pdu) => pdu.encode(out),
        None => {
            for string in [&bind.system_id, &bind.password, &bind.system_type] {
                put_string(out, string.as_bytes());
            }
            // The zeros are an empty address range.
            out.extend_from_slice(&[bind.interface_version, 0, 0, 0]);
        }
    });
}

fn strict_bind(bind: &Bind) -> Option<BindTransceiver> {
    Some(BindTransceiver {
        system_id: c_string(bind.system_id.as_bytes())?,
        password: c_string(bind.password.as_bytes())?,
        system_type: c_string(bind.system_type.as_bytes())?,
        interface_version: bind.interface_version.into(),
        addr_ton: 0.into(),
        addr_npi: 0.into(),
        address_range: c_string(b"")?,
    })
}

pub fn bound(out: &mut BytesMut, request: Command, sequence: u32, with_tlvs: bool) {
    frame(out, ok(request.response(), sequence), |out| {
        put_string(out, SYSTEM_ID);
        if with_tlvs {
            put_tlv(out, Tlv::SC_INTERFACE_VERSION, &[VERSION_3_4]);
        }
    });
}

/// Writes a submit_sm, deliver_sm or data_sm, or nothing if the wire cannot carry this message.
pub fn sm(
    out: &mut BytesMut,
    command: Command,
    sequence: u32,
    sm: &Sm,
    with_tlvs: bool,
) -> Result<(), Status> {
    check(sm, with_tlvs)?;
    let start = out.len();
    frame(out, ok(command, sequence), |out| {
        if command == Command::DATA_SM {
            put_data_sm(out, sm);
        } else if let Some(pdu) = strict_sm(sm) {
            pdu.encode(out);
        } else {
            put_lenient_sm(out, sm);
        }
        if with_tlvs {
            sm.tlvs.iter().for_each(|tlv| put_tlv(out, tlv.tag, &tlv.value));
        }
    });
    if out.len() - start > MAX_FRAME_LEN {
        out.truncate(start);
        return Err(Status::INVALID_MESSAGE_LENGTH);
    }
    Ok(())
}

/// Whether a data_sm, which lacks some fields, would mean the same to the handset.
pub fn fits_data_sm(sm: &Sm) -> bool {
    [sm.protocol_id, sm.replace_if_present, sm.sm_default_msg_id] == [0; 3]
        && sm.schedule_delivery_time.is_empty()
        && (sm.short_message.is_empty() || sm.tlv(Tlv::MESSAGE_PAYLOAD).is_none())
}

fn put_data_sm(out: &mut BytesMut, sm: &Sm) {
    put_string(out, &sm.service_type);
    put_address(out, &sm.source);
    put_address(out, &sm.destination);
    out.extend_from_slice(&[sm.esm_class, sm.registered_delivery, sm.data_coding]);
    if !sm.short_message.is_empty() {
        put_tlv(out, Tlv::MESSAGE_PAYLOAD, &sm.short_message);
    }
    if sm.validity_period.ends_with(b"R")
        && sm.tlv(Tlv::QOS_TIME_TO_LIVE).is_none()
        && let Ok(Some(ms)) = time::parse(&sm.validity_period, 0)
    {
        let seconds = u32::try_from(ms / 1000).unwrap_or(u32::MAX);
        put_tlv(out, Tlv::QOS_TIME_TO_LIVE, &seconds.to_be_bytes());
    }
}

fn check(sm: &Sm, with_tlvs: bool) -> Result<(), Status> {
    let strings = [
        (&sm.service_type, Status::INVALID_SERVICE_TYPE),
        (&sm.source.text, Status::INVALID_SOURCE),
        (&sm.destination.text, Status::INVALID_DESTINATION),
        (&sm.schedule_delivery_time, Status::INVALID_SCHEDULE),
        (&sm.validity_period, Status::INVALID_EXPIRY),
    ];
    if let Some((_, status)) = strings.iter().find(|(string, _)| string.contains(&0)) {
        return Err(*status);
    }
    if sm.short_message.len() > usize::from(u8::MAX)
        || sm.tlvs.iter().any(|tlv| tlv.value.len() > usize::from(u16::MAX))
    {
        return Err(Status::INVALID_MESSAGE_LENGTH);
    }
    // Leaving off a message_payload would send an empty text, and SAR, parts that never join.
    let is_sar = |tlv: &Tlv| Tlv::SAR.contains(&tlv.tag);
    if !with_tlvs && (sm.body().len() != sm.short_message.len() || sm.tlvs.iter().any(is_sar)) {
        return Err(Status::TLV_NOT_ALLOWED);
    }
    Ok(())
}

/// submit_sm and deliver_sm share a layout.
fn strict_sm(sm: &Sm) -> Option<SubmitSm> {
    Some(SubmitSm::new(
        ServiceType::new(c_string(&sm.service_type)?),
        sm.source.ton.into(),
        sm.source.npi.into(),
        c_string(&sm.source.text)?,
        sm.destination.ton.into(),
        sm.destination.npi.into(),
        c_string(&sm.destination.text)?,
        sm.esm_class.into(),
        sm.protocol_id,
        sm.priority_flag.into(),
        c_string(&sm.schedule_delivery_time)?,
        c_string(&sm.validity_period)?,
        sm.registered_delivery.into(),
        sm.replace_if_present.into(),
        sm.data_coding.into(),
        sm.sm_default_msg_id,
        sm.short_message.clone().try_into().ok()?,
        Vec::new(),
    ))
}

fn c_string<S: TryFrom<Bytes> + Default>(string: &[u8]) -> Option<S> {
    if string.is_empty() {
        return Some(S::default());
    }
    Bytes::from([string, &[0]].concat()).try_into().ok()
}

fn put_lenient_sm(out: &mut BytesMut, sm: &Sm) {
    put_string(out, &sm.service_type);
    put_address(out, &sm.source);
    put_address(out, &sm.destination);
    out.extend_from_slice(&[sm.esm_class, sm.protocol_id, sm.priority_flag]);
    put_string(out, &sm.schedule_delivery_time);
    put_string(out, &sm.validity_period);
    out.extend_from_slice(&[
        sm.registered_delivery,
        sm.replace_if_present,
        sm.data_coding,
        sm.sm_default_msg_id,
        sm.short_message.len() as u8,
    ]);
    out.extend_from_slice(&sm.short_message);
}

fn put_address(out: &mut BytesMut, address: &Address) {
    out.extend_from_slice(&[address.ton, address.npi]);
    put_string(out, &address.text);
}

fn put_string(out: &mut BytesMut, string: &[u8]) {
    out.extend_from_slice(until_nul(string));
    out.put_u8(0);
}

fn put_tlv(out: &mut BytesMut, tag: u16, value: &[u8]) {
    out.put_u16(tag);
    out.put_u16(value.len() as u16);
    out.extend_from_slice(value);
}

fn ok(command: Command, sequence: u32) -> Header {
    Header { command, status: Status::OK, sequence }
}
