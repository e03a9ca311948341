//! TLVs to and from the text in which clients write them.

use catalogue::{TlvKind, TypedTag};
use proto::records::{self, Message};
use smpp::Tlv;

/// `None` if the value does not suit the type, or the tag would replace or number the text.
pub fn write(TypedTag { tag, kind }: TypedTag, text: &[u8]) -> Option<Tlv> {
    if tag == Tlv::MESSAGE_PAYLOAD || Tlv::SAR.contains(&tag) {
        return None;
    }
    let value = match kind.unwrap_or_default() {
        TlvKind::Octets => text.to_vec(),
        TlvKind::CString if text.contains(&0) => return None,
        TlvKind::CString => [text, &[0]].concat(),
        TlvKind::Integer(width) => {
            let text = str::from_utf8(text).ok()?;
            let number = match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16),
                None => text.parse(),
            };
            let bytes = number.ok()?.to_be_bytes();
            let (excess, value) = bytes.split_at(bytes.len() - width);
            excess.iter().all(|byte| *byte == 0).then(|| value.to_vec())?
        }
    };
    Some(Tlv { tag, value: value.into() })
}

/// The reverse of `write`.
pub fn read(kind: Option<TlvKind>, value: &[u8]) -> Vec<u8> {
    match kind.unwrap_or_default() {
        TlvKind::Integer(_) if value.len() <= 8 => {
            let number = value.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
            number.to_string().into()
        }
        TlvKind::CString => value.strip_suffix(&[0]).unwrap_or(value).into(),
        _ => value.into(),
    }
}

/// Those of its first part, which the others usually repeat.
pub fn of(message: &Message) -> &[records::Tlv] {
    message.contents.first().map_or(&[], |content| &content.tlvs)
}
