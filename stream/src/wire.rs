//! prost, as generated code sees it through `prost_path`, with quicker ways to write common fields.
//!
//! prost loops over each key although it is a constant, and clones a `Bytes` to write it. Records
//! here are mostly short fields, so that is much of their cost. The encoding is the same.

pub use prost::*;

pub mod encoding {
    use ::bytes::BufMut;
    pub use prost::encoding::*;

    /// A field's key, and then its value or length.
    #[inline(always)]
    fn start(tag: u32, wire_type: WireType, number: u64, buf: &mut impl BufMut) {
        let key = u64::from(tag << 3 | wire_type as u32);
        if key < 0x80 && number < 0x80 {
            buf.put_slice(&[key as u8, number as u8]);
        } else {
            encode_varint(key, buf);
            encode_varint(number, buf);
        }
    }

    macro_rules! varints {
        ($($module:ident: $type:ty),*) => {$(
            pub mod $module {
                pub use prost::encoding::$module::*;

                #[inline(always)]
                pub fn encode(tag: u32, value: &$type, buf: &mut impl super::BufMut) {
                    super::start(tag, super::WireType::Varint, *value as u64, buf);
                }
            }
        )*};
    }
    varints!(int32: i32, uint32: u32, uint64: u64);

    pub mod fixed64 {
        pub use prost::encoding::fixed64::*;

        #[inline(always)]
        pub fn encode(tag: u32, value: &u64, buf: &mut impl super::BufMut) {
            match u8::try_from(tag << 3 | super::WireType::SixtyFourBit as u32) {
                Ok(key @ ..0x80) => {
                    buf.put_u8(key);
                    buf.put_u64_le(*value);
                }
                _ => prost::encoding::fixed64::encode(tag, value, buf),
            }
        }
    }

    pub mod bytes {
        pub use prost::encoding::bytes::*;

        #[inline(always)]
        pub fn encode(tag: u32, value: &impl AsRef<[u8]>, buf: &mut impl super::BufMut) {
            let value = value.as_ref();
            super::start(tag, super::WireType::LengthDelimited, value.len() as u64, buf);
            buf.put_slice(value);
        }
    }

    pub mod string {
        pub use prost::encoding::string::*;

        pub use super::bytes::encode;
    }

    pub mod message {
        pub use prost::encoding::message::*;

        #[inline(always)]
        pub fn encode(tag: u32, value: &impl prost::Message, buf: &mut impl super::BufMut) {
            super::start(tag, super::WireType::LengthDelimited, value.encoded_len() as u64, buf);
            value.encode_raw(buf);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_field_is_written_as_prost_writes_it() {
        macro_rules! compare {
            ($module:ident, $value:expr) => {
                for tag in [1, 15, 16, 31, 32, 2047, 2048] {
                    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
                    super::encoding::$module::encode(tag, &$value, &mut ours);
                    prost::encoding::$module::encode(tag, &$value, &mut theirs);
                    assert_eq!(ours, theirs, "{} {tag}", stringify!($module));
                }
            };
        }
        for number in [0, 1, 127, 128, 16_383, 16_384, u64::from(u32::MAX), u64::MAX] {
            compare!(int32, number as i32);
            compare!(uint32, number as u32);
            compare!(uint64, number);
            compare!(fixed64, number);
            let text = "x".repeat(number.min(20_000) as usize);
            compare!(string, text);
            compare!(message, text);
            compare!(bytes, bytes::Bytes::from(text.clone()));
        }
    }
}
