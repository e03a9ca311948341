//! A receipt's own words, for an operator to read.

use bytes::Bytes;

use super::{Fields, narrowed, without_udh};
use crate::Sm;

const MOST_BYTES: usize = 512;
/// What suppliers call the field that repeats the message.
const ECHO_KEYS: [&[u8]; 6] = [b"text", b"txt", b"msg", b"message", b"body", b"content"];

impl Fields {
    /// The receipt's text, led by its TLVs where they say more, and the place in that from which it
    /// may repeat the message's own text.
    pub fn raw(&self, sm: &Sm, is_at_odds: bool) -> (Bytes, usize) {
        let mut text =
            narrowed(without_udh(sm)).unwrap_or_else(|| sm.body().slice_ref(without_udh(sm)));
        text.truncate(MOST_BYTES);
        // Some put the fields in TLVs, and the whole message in the text.
        let has_fields = !self.word.is_empty() || !self.text_id.is_empty();
        let echo_at = if has_fields { end_of_fields(&text) } else { 0 };
        let has_own = |tlv: &Bytes, text: &Bytes| !tlv.is_empty() && tlv != text;
        if !is_at_odds
            && !self.word.is_empty()
            && !has_own(&self.tlv_id, &self.text_id)
            && !has_own(&self.tlv_error, &self.text_error)
        {
            return (text, echo_at);
        }
        let state = self.code.map(|code| code.to_string()).unwrap_or_default();
        let tlvs = [
            ("receipted_message_id", &self.tlv_id[..]),
            ("message_state", state.as_bytes()),
            ("network_error_code", &self.tlv_error),
        ];
        let mut raw = Vec::new();
        for (name, value) in tlvs.into_iter().filter(|(_, value)| !value.is_empty()) {
            let value = &value[..value.len().min(MOST_BYTES)];
            [b"[", name.as_bytes(), b"=", value, b"] "].iter().for_each(|it| raw.extend(*it));
        }
        let echo_at = raw.len() + echo_at;
        raw.extend(text);
        (raw.into(), echo_at)
    }
}

/// Only what is plainly a field counts as one, since the echo does not always have its key.
fn end_of_fields(text: &[u8]) -> usize {
    let (mut at, mut awaits_value) = (0, false);
    for word in text.split(|byte| *byte <= b' ') {
        // Fields may also be parted by commas or the like.
        let mut key_start = 0;
        let mut has_key = false;
        for (index, byte) in word.iter().enumerate() {
            if matches!(byte, b':' | b'=') {
                if ECHO_KEYS.iter().any(|key| word[key_start..index].eq_ignore_ascii_case(key)) {
                    return at + index + 1;
                }
                has_key = true;
            }
            if !byte.is_ascii_alphabetic() {
                key_start = index + 1;
            }
        }
        let starts_key = word.eq_ignore_ascii_case(b"submit") || word.eq_ignore_ascii_case(b"done");
        if !word.is_empty() {
            if !has_key && !starts_key && !awaits_value {
                return at;
            }
            awaits_value = word.ends_with(b":");
        }
        at += word.len() + 1;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tlv;

    /// With a bar where the echo starts.
    fn raw(text: &str, has_tlvs: bool) -> String {
        let tlvs = [(Tlv::RECEIPTED_MESSAGE_ID, &b"7\0"[..]), (Tlv::MESSAGE_STATE, &[2])];
        let tlvs = tlvs.map(|(tag, value)| Tlv { tag, value: value.into() });
        let tlvs = if has_tlvs { tlvs.into() } else { Vec::new() };
        let sm = Sm { short_message: text.to_owned().into(), tlvs, ..Sm::default() };
        let (raw, echo_at) = Fields::parse(&sm).unwrap().raw(&sm, false);
        format!("{}|{}", raw[..echo_at].escape_ascii(), raw[echo_at..].escape_ascii())
    }

    #[test]
    fn the_echo_is_found_however_it_is_marked() {
        for marked in [
            "id:7 sub:001 submit date:2701 done date:2702 stat:DELIVRD err:000 text:|Code 1234",
            "id:7 stat: DELIVRD mcc:234 Text:|pin:1234",
            "id:7 stat:DELIVRD err:0,txt=|1234",
            "id:7 stat:DELIVRD err:000 |Code 1234 a:b",
            "id:7 text:|1234 stat:DELIVRD",
            "id:7 stat:DELIVRD|",
        ] {
            assert_eq!(raw(&marked.replace('|', ""), false), marked);
        }
    }

    #[test]
    fn tlvs_are_shown_where_the_text_lacks_what_they_say() {
        assert_eq!(raw("pin:1234", true), "[receipted_message_id=7] [message_state=2] |pin:1234");
        assert_eq!(raw("id:7 stat:DELIVRD", true), "id:7 stat:DELIVRD|");
    }

    #[test]
    fn a_receipt_in_ucs2_is_shown_as_text() {
        let wide = String::from_iter("id:7 stat:OK text:Hi".chars().flat_map(|it| ['\0', it]));
        assert_eq!(raw(&wide, false), "id:7 stat:OK text:|Hi");
    }
}
