//! The fields of a submit_sm, deliver_sm or data_sm.

use super::{Page, clipped, escaped, hidden};
use crate::codec::Command;
use crate::codec::decode::until_nul;
use crate::receipt::{self, Receipt};
use crate::{Sm, Tlv};

const MAX_TLVS: usize = 32;
const UCS2: u8 = 8;
const RECEIPT_KEYS: [&str; 7] =
    ["id:", "sub:", "dlvrd:", "submit date:", "done date:", "stat:", "err:"];

/// The TLVs that hold a number, and so no text.
const NUMBERS: [(u16, &str); 18] = [
    (0x0005, "dest_addr_subunit"),
    (0x000D, "source_addr_subunit"),
    (Tlv::QOS_TIME_TO_LIVE, "qos_time_to_live"),
    (0x0019, "payload_type"),
    (0x0030, "ms_msg_wait_facilities"),
    (0x0201, "privacy_indicator"),
    (Tlv::USER_MESSAGE_REFERENCE, "user_message_reference"),
    (Tlv::SOURCE_PORT, "source_port"),
    (Tlv::DESTINATION_PORT, "destination_port"),
    (Tlv::SAR_MSG_REF_NUM, "sar_msg_ref_num"),
    (0x020D, "language_indicator"),
    (Tlv::SAR_TOTAL_SEGMENTS, "sar_total_segments"),
    (Tlv::SAR_SEGMENT_SEQNUM, "sar_segment_seqnum"),
    (0x0425, "delivery_failure_reason"),
    (0x0426, "more_messages_to_send"),
    (Tlv::MESSAGE_STATE, "message_state"),
    (0x0428, "congestion_state"),
    (0x0501, "ussd_service_op"),
];

impl Page {
    pub(super) fn message(&mut self, command: Command, sm: &Sm) {
        self.string("service_type", &sm.service_type);
        self.address("source", &sm.source);
        self.address("destination", &sm.destination);
        self.byte("esm_class", sm.esm_class);
        self.byte("protocol_id", sm.protocol_id);
        self.byte("priority_flag", sm.priority_flag);
        self.time("schedule_delivery_time", &sm.schedule_delivery_time);
        self.time("validity_period", &sm.validity_period);
        self.byte("registered_delivery", sm.registered_delivery);
        self.byte("replace_if_present_flag", sm.replace_if_present);
        self.byte("data_coding", sm.data_coding);
        self.byte("sm_default_msg_id", sm.sm_default_msg_id);

        let is_receipt = command != Command::SUBMIT_SM && receipt::is_receipt(sm);
        self.user_data("short_message", &sm.short_message, sm, is_receipt);
        if let Some(payload) = sm.tlv(Tlv::MESSAGE_PAYLOAD) {
            self.user_data("message_payload", &payload.value, sm, is_receipt);
        }
        self.tlvs(&sm.tlvs);
        match sm.broken_tlv {
            // If sm_length is too small, the tag is two letters of the text.
            Some(_) if !self.with_text => self.put("malformed", "a TLV runs past the end"),
            Some(tag) => self.put("malformed", format_args!("TLV {tag:#06x} runs past the end")),
            None => {}
        }
    }

    /// Text slips into these fields when an address lacks its NUL.
    fn time(&mut self, name: &str, value: &[u8]) {
        match value.iter().all(|byte| byte.is_ascii_digit() || b"R+-".contains(byte)) {
            true => self.string(name, value),
            false => self.private(name, value),
        }
    }

    fn user_data(&mut self, name: &str, data: &[u8], sm: &Sm, is_receipt: bool) {
        let header_len = data.first().filter(|_| sm.has_udh()).map(|it| usize::from(*it) + 1);
        let (header, text) = match header_len.and_then(|length| data.split_at_checked(length)) {
            Some((header, text)) if is_whole_header(header) => (header, text),
            _ => (&[][..], data),
        };
        if !header.is_empty() {
            self.put("udh", hex(header));
        }
        if is_receipt && !self.with_text {
            return self.receipt(name, text, sm);
        }
        self.private(name, text);
        if self.with_text && sm.data_coding == UCS2 && !text.is_empty() {
            self.put("text", clipped(text, utf16));
        }
    }

    fn receipt(&mut self, name: &str, text: &[u8], sm: &Sm) {
        let (fields, echo) = text.split_at(receipt_fields_len(text));
        if echo.is_empty() {
            return self.string(name, fields);
        }
        self.put(name, escaped(fields) + &hidden(echo));
        // Some suppliers put these behind the text.
        if let Some(Receipt { id, word, .. }) = Receipt::parse(sm) {
            for (name, value) in [("id", id), ("stat", word)] {
                if !value.is_empty() && !fields.windows(value.len()).any(|shown| shown == value) {
                    self.string(name, &value);
                }
            }
        }
    }

    pub(super) fn tlvs(&mut self, tlvs: &[Tlv]) {
        for tlv in tlvs.iter().take(MAX_TLVS) {
            let Tlv { tag, value } = tlv;
            match (*tag, NUMBERS.iter().find(|(known, _)| known == tag).zip(tlv.number())) {
                (_, Some(((_, name), number))) => self.put(name, number),
                (Tlv::MESSAGE_PAYLOAD, _) => {}
                (Tlv::RECEIPTED_MESSAGE_ID, _) => {
                    self.string("receipted_message_id", until_nul(value));
                }
                (Tlv::NETWORK_ERROR_CODE, _) => self.put("network_error_code", clipped(value, hex)),
                _ if value.is_empty() => self.put(&format!("tlv_{tag:#06x}"), ""),
                _ => self.private(&format!("tlv_{tag:#06x}"), value),
            }
        }
        if tlvs.len() > MAX_TLVS {
            self.put("more_tlvs", tlvs.len() - MAX_TLVS);
        }
    }
}

/// Whether its elements fill it exactly, which a text that is wrongly flagged hardly will.
fn is_whole_header(header: &[u8]) -> bool {
    let mut rest = header.get(1..);
    while let Some([_, length, elements @ ..]) = rest {
        rest = elements.get(usize::from(*length)..);
    }
    rest.is_some_and(<[u8]>::is_empty)
}

/// How far a receipt has only the usual fields. A `text:` is the last that counts.
fn receipt_fields_len(text: &[u8]) -> usize {
    let starts_with = |rest: &[u8], key: &str| {
        rest.get(..key.len()).is_some_and(|start| start.eq_ignore_ascii_case(key.as_bytes()))
    };
    let mut rest = text.trim_ascii_start();
    while let Some(key) = RECEIPT_KEYS.iter().find(|key| starts_with(rest, key)) {
        let value_len = rest[key.len()..].iter().take_while(|it| it.is_ascii_graphic()).count();
        let value = &rest[key.len()..][..value_len];
        // A key that follows with no space.
        if value.contains(&b':') {
            break;
        }
        rest = rest[key.len() + value_len..].trim_ascii_start();
    }
    text.len() - rest.len() + if starts_with(rest, "text:") { "text:".len() } else { 0 }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn utf16(bytes: &[u8]) -> String {
    let units = bytes.as_chunks().0.iter().map(|unit| u16::from_be_bytes(*unit));
    String::from_utf16_lossy(&Vec::from_iter(units))
}
