//! A short message as it travels in one PDU.

use bytes::Bytes;

/// An address as the peer wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub ton: u8,
    pub npi: u8,
    pub text: Bytes,
}

/// An optional parameter, kept raw: one tag can mean different things to different peers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tlv {
    pub tag: u16,
    pub value: Bytes,
}

impl Tlv {
    pub const QOS_TIME_TO_LIVE: u16 = 0x0017;
    pub const RECEIPTED_MESSAGE_ID: u16 = 0x001E;
    pub const USER_MESSAGE_REFERENCE: u16 = 0x0204;
    pub const SOURCE_PORT: u16 = 0x020A;
    pub const DESTINATION_PORT: u16 = 0x020B;
    pub const SAR_MSG_REF_NUM: u16 = 0x020C;
    pub const SAR_TOTAL_SEGMENTS: u16 = 0x020E;
    pub const SAR_SEGMENT_SEQNUM: u16 = 0x020F;
    pub const SC_INTERFACE_VERSION: u16 = 0x0210;
    pub const NETWORK_ERROR_CODE: u16 = 0x0423;
    pub const MESSAGE_PAYLOAD: u16 = 0x0424;
    pub const MESSAGE_STATE: u16 = 0x0427;
    pub const SAR: [u16; 3] =
        [Self::SAR_MSG_REF_NUM, Self::SAR_TOTAL_SEGMENTS, Self::SAR_SEGMENT_SEQNUM];

    /// The value as a big-endian number. Peers disagree on widths, so one to four bytes will do.
    pub fn number(&self) -> Option<u32> {
        (1..=4)
            .contains(&self.value.len())
            .then(|| self.value.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }
}

/// The body of a submit_sm, deliver_sm or data_sm. Strings do not include their NUL.
///
/// The fields of a received message share one allocation of that PDU's size, so keeping them
/// does not pin the connection's buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sm {
    pub service_type: Bytes,
    pub source: Address,
    pub destination: Address,
    pub esm_class: u8,
    pub protocol_id: u8,
    pub priority_flag: u8,
    pub schedule_delivery_time: Bytes,
    pub validity_period: Bytes,
    pub registered_delivery: u8,
    pub replace_if_present: u8,
    pub data_coding: u8,
    pub sm_default_msg_id: u8,
    pub short_message: Bytes,
    pub tlvs: Vec<Tlv>,
    /// The tag of a last TLV that ran past the end of the PDU, and is not in `tlvs`.
    pub broken_tlv: Option<u16>,
}

impl Sm {
    /// The esm_class bit that says the body starts with a user data header.
    pub const UDHI: u8 = 0x40;

    /// The first TLV with this tag.
    pub fn tlv(&self, tag: u16) -> Option<&Tlv> {
        self.tlvs.iter().find(|tlv| tlv.tag == tag)
    }

    /// The user data: short_message, or message_payload when that is empty.
    pub fn body(&self) -> &Bytes {
        match self.tlv(Tlv::MESSAGE_PAYLOAD) {
            Some(payload) if self.short_message.is_empty() => &payload.value,
            _ => &self.short_message,
        }
    }

    pub fn has_udh(&self) -> bool {
        self.esm_class & Self::UDHI != 0
    }
}
