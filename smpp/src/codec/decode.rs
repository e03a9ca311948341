//! Reads the body of one frame. An error is the status to answer with.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use rusmpp::decode::{Decode, DecodeWithLength};
use rusmpp::pdus::{BindTransceiver, DataSm, SubmitSm};

use super::Command;
use crate::{Address, Bind, BindKind, Cancel, Query, QueryReport, Sm, Status, Tlv, receipt, time};

/// Far beyond any limit in the specification, yet small enough to store and log.
const MAX_STRING_LEN: usize = 128;

/// Reads a submit_sm, deliver_sm or data_sm. `submitted` says that it came from a client.
pub fn sm(command: Command, body: &[u8], submitted: bool) -> Result<Sm, Status> {
    // Going on without these would pass on a different text from the one that was sent.
    let mut sm = read_sm(command, body, |sm, tag| match tag {
        Tlv::MESSAGE_PAYLOAD => submitted || !receipt::is_receipt(sm),
        _ => submitted && Tlv::SAR.contains(&tag),
    })?;
    if command == Command::DATA_SM {
        take_time_to_live(&mut sm);
    }
    Ok(sm)
}

/// The fields alone, whatever they are good for.
pub fn as_sent(command: Command, body: &[u8]) -> Result<Sm, Status> {
    read_sm(command, body, |_, _| false)
}

/// A broken TLV is left out, unless it is vital.
fn read_sm(
    command: Command,
    body: &[u8],
    is_vital: impl Fn(&Sm, u16) -> bool,
) -> Result<Sm, Status> {
    let strict = if command == Command::DATA_SM { strict_data_sm(body) } else { strict_sm(body) };
    let (mut sm, rest) = match strict {
        Some(decoded) => decoded,
        None => lenient_sm(command, body)?,
    };
    let mut tlvs = Tlvs::new(rest);
    for tlv in &mut tlvs {
        match tlv {
            Ok(tlv) => sm.tlvs.push(tlv),
            Err(tag) if is_vital(&sm, tag) => return Err(Status::INVALID_TLV_LENGTH),
            Err(_) => {}
        }
    }
    sm.broken_tlv = tlvs.cut_short;
    Ok(sm)
}

/// A data_sm has no validity_period, and says the same in seconds.
fn take_time_to_live(sm: &mut Sm) {
    if let Some(seconds @ 1..) = sm.tlv(Tlv::QOS_TIME_TO_LIVE).and_then(Tlv::number) {
        sm.validity_period = time::relative(Duration::from_secs(seconds.into()));
        sm.tlvs.retain(|tlv| tlv.tag != Tlv::QOS_TIME_TO_LIVE);
    }
}

/// submit_sm and deliver_sm share a layout. Told a length of 0, rusmpp stops before the TLVs.
fn strict_sm(body: &[u8]) -> Option<(Sm, Bytes)> {
    let mut rest = BytesMut::from(body);
    let (pdu, _) = <SubmitSm as DecodeWithLength>::decode(&mut rest, 0).ok()?;
    let sm = Sm {
        short_message: pdu.short_message().clone().into_bytes(),
        service_type: without_nul(pdu.service_type.value().clone()),
        source: address(pdu.source_addr_ton, pdu.source_addr_npi, pdu.source_addr),
        destination: address(pdu.dest_addr_ton, pdu.dest_addr_npi, pdu.destination_addr),
        esm_class: pdu.esm_class.into(),
        protocol_id: pdu.protocol_id,
        priority_flag: pdu.priority_flag.into(),
        schedule_delivery_time: without_nul(pdu.schedule_delivery_time),
        validity_period: without_nul(pdu.validity_period),
        registered_delivery: pdu.registered_delivery.into(),
        replace_if_present: pdu.replace_if_present_flag.into(),
        data_coding: pdu.data_coding.into(),
        sm_default_msg_id: pdu.sm_default_msg_id,
        tlvs: Vec::new(),
        broken_tlv: None,
    };
    Some((sm, rest.freeze()))
}

fn strict_data_sm(body: &[u8]) -> Option<(Sm, Bytes)> {
    let mut rest = BytesMut::from(body);
    let (pdu, _) = <DataSm as DecodeWithLength>::decode(&mut rest, 0).ok()?;
    let sm = Sm {
        service_type: without_nul(pdu.service_type.value().clone()),
        source: address(pdu.source_addr_ton, pdu.source_addr_npi, pdu.source_addr),
        destination: address(pdu.dest_addr_ton, pdu.dest_addr_npi, pdu.destination_addr),
        esm_class: pdu.esm_class.into(),
        registered_delivery: pdu.registered_delivery.into(),
        data_coding: pdu.data_coding.into(),
        ..Sm::default()
    };
    Some((sm, rest.freeze()))
}

fn address(ton: impl Into<u8>, npi: impl Into<u8>, text: impl Into<Bytes>) -> Address {
    Address { ton: ton.into(), npi: npi.into(), text: without_nul(text) }
}

fn without_nul(string: impl Into<Bytes>) -> Bytes {
    let mut string = string.into();
    string.truncate(string.len().saturating_sub(1));
    string
}

fn lenient_sm(command: Command, body: &[u8]) -> Result<(Sm, Bytes), Status> {
    let mut fields = Fields(Bytes::copy_from_slice(body));
    let mut sm = Sm {
        service_type: fields.string(Status::INVALID_SERVICE_TYPE)?,
        source: fields.address(Status::INVALID_SOURCE)?,
        destination: fields.address(Status::INVALID_DESTINATION)?,
        esm_class: fields.byte()?,
        ..Sm::default()
    };
    if command == Command::DATA_SM {
        sm.registered_delivery = fields.byte()?;
        sm.data_coding = fields.byte()?;
        return Ok((sm, fields.0));
    }
    sm.protocol_id = fields.byte()?;
    sm.priority_flag = fields.byte()?;
    sm.schedule_delivery_time = fields.string(Status::INVALID_SCHEDULE)?;
    sm.validity_period = fields.string(Status::INVALID_EXPIRY)?;
    sm.registered_delivery = fields.byte()?;
    sm.replace_if_present = fields.byte()?;
    sm.data_coding = fields.byte()?;
    sm.sm_default_msg_id = fields.byte()?;
    let length = usize::from(fields.byte()?);
    if length > fields.0.len() {
        return Err(Status::INVALID_MESSAGE_LENGTH);
    }
    sm.short_message = fields.0.split_to(length);
    Ok((sm, fields.0))
}

pub fn bind(kind: BindKind, body: &[u8]) -> Result<Bind, Status> {
    // All three binds share a layout.
    if let Ok((pdu, _)) = <BindTransceiver as Decode>::decode(&mut BytesMut::from(body)) {
        return Ok(Bind {
            system_type: pdu.system_type.as_str().into(),
            interface_version: pdu.interface_version.into(),
            ..Bind::new(kind, pdu.system_id.as_str(), pdu.password.as_str())
        });
    }
    let mut fields = Fields(Bytes::copy_from_slice(body));
    Ok(Bind {
        kind,
        system_id: text(&fields.string(Status::INVALID_SYSTEM_ID)?),
        password: text(&fields.string(Status::INVALID_PASSWORD)?),
        system_type: text(&fields.string(Status::INVALID_SYSTEM_TYPE)?),
        interface_version: fields.byte()?,
    })
}

pub fn query(body: &[u8]) -> Result<Query, Status> {
    let mut fields = Fields::ending_in_a_string(body);
    Ok(Query {
        message_id: fields.string(Status::INVALID_MESSAGE_ID)?,
        source: fields.address(Status::INVALID_SOURCE)?,
    })
}

pub fn cancel(body: &[u8]) -> Result<Cancel, Status> {
    let mut fields = Fields::ending_in_a_string(body);
    Ok(Cancel {
        service_type: fields.string(Status::INVALID_SERVICE_TYPE)?,
        message_id: fields.string(Status::INVALID_MESSAGE_ID)?,
        source: fields.address(Status::INVALID_SOURCE)?,
        destination: fields.address(Status::INVALID_DESTINATION)?,
    })
}

pub fn report(body: &[u8]) -> Result<QueryReport, Status> {
    let mut fields = Fields(Bytes::copy_from_slice(body));
    Ok(QueryReport {
        message_id: fields.string(Status::INVALID_MESSAGE_ID)?,
        final_date: fields.string(Status::QUERY_FAILED)?,
        state: fields.byte()?,
        error: fields.byte()?,
    })
}

/// UTF-8, or else Latin-1. A lossy conversion would make different passwords equal.
pub fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .map_or_else(|_| bytes.iter().copied().map(char::from).collect(), String::from)
}

/// The sc_interface_version of a bind response.
pub fn server_version(body: &[u8]) -> Option<u8> {
    response_tlvs(body).find(|tlv| tlv.tag == Tlv::SC_INTERFACE_VERSION)?.number()?.try_into().ok()
}

/// The sound TLVs behind a response's one string.
pub fn response_tlvs(body: &[u8]) -> impl Iterator<Item = Tlv> {
    let tlvs = body.get(until_nul(body).len() + 1..).unwrap_or_default();
    Tlvs::new(Bytes::copy_from_slice(tlvs)).flatten()
}

/// A string that its NUL or the end of its container ends, such as a response's message_id.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.iter().position(|&byte| byte == 0).map_or(bytes, |end| &bytes[..end])
}

struct Fields(Bytes);

impl Fields {
    /// The end of the PDU may stand for the last NUL.
    fn ending_in_a_string(body: &[u8]) -> Self {
        Self([body, &[0]].concat().into())
    }

    fn byte(&mut self) -> Result<u8, Status> {
        self.0.try_get_u8().map_err(|_| Status::INVALID_COMMAND_LENGTH)
    }

    fn string(&mut self, too_long: Status) -> Result<Bytes, Status> {
        let length = until_nul(&self.0).len();
        if length > MAX_STRING_LEN {
            return Err(too_long);
        }
        let string = self.0.split_to(length);
        self.byte()?;
        Ok(string)
    }

    fn address(&mut self, too_long: Status) -> Result<Address, Status> {
        Ok(Address { ton: self.byte()?, npi: self.byte()?, text: self.string(too_long)? })
    }
}

/// Yields each TLV, or the tag of a broken one. Up to three stray bytes at the end are ignored.
struct Tlvs {
    rest: Bytes,
    /// The tag of the one that ran past the end.
    cut_short: Option<u16>,
}

impl Tlvs {
    fn new(rest: Bytes) -> Self {
        Self { rest, cut_short: None }
    }
}

impl Iterator for Tlvs {
    type Item = Result<Tlv, u16>;

    fn next(&mut self) -> Option<Self::Item> {
        let tag = self.rest.try_get_u16().ok()?;
        let length = usize::from(self.rest.try_get_u16().ok()?);
        let tlv = Tlv { tag, value: self.rest.split_to(length.min(self.rest.len())) };
        if tlv.value.len() < length {
            self.cut_short = Some(tag);
            return Some(Err(tag));
        }
        let at_most = |max: u32| tlv.number().is_some_and(|number| number <= max);
        let sound = match tag {
            // NUL padding reads as empty TLVs of this reserved tag.
            0 => length > 0,
            Tlv::SAR_TOTAL_SEGMENTS | Tlv::SAR_SEGMENT_SEQNUM | Tlv::MESSAGE_STATE => at_most(0xFF),
            Tlv::SAR_MSG_REF_NUM | Tlv::USER_MESSAGE_REFERENCE => at_most(0xFFFF),
            _ => true,
        };
        Some(if sound { Ok(tlv) } else { Err(tag) })
    }
}
