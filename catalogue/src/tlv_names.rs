//! The TLVs that a Kannel or Jasmin client gives by name, or without a type.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::reader::Value;
use crate::value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TlvNames(BTreeMap<String, TypedTag>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedTag {
    pub tag: u16,
    pub kind: Option<TlvKind>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlvKind {
    #[default]
    Octets,
    /// With a closing zero byte.
    CString,
    /// Big-endian, in this many bytes.
    Integer(usize),
}

impl TlvKind {
    fn parse(word: &str) -> Option<Self> {
        Some(match word.to_ascii_lowercase().as_str() {
            "octetstring" => Self::Octets,
            "coctetstring" => Self::CString,
            "int1" => Self::Integer(1),
            "int2" => Self::Integer(2),
            "int4" => Self::Integer(4),
            "int8" => Self::Integer(8),
            _ => return None,
        })
    }
}

impl TypedTag {
    /// Reads `0x1400` or `5120`, and `:Int2` or another type after it.
    fn parse(text: &str) -> Option<Self> {
        let (tag, kind) = match text.split_once(':') {
            Some((tag, kind)) => (tag.trim(), Some(TlvKind::parse(kind.trim())?)),
            None => (text.trim(), None),
        };
        let tag = match tag.strip_prefix("0x").or(tag.strip_prefix("0X")) {
            Some(digits) => u16::from_str_radix(digits, 16),
            None => tag.parse(),
        };
        Some(Self { tag: tag.ok()?, kind })
    }
}

impl TlvNames {
    /// Finds a name, or reads a tag. One without a type has that of its name, if it has one.
    pub fn find(&self, key: &str) -> Option<TypedTag> {
        let TypedTag { tag, kind } = self.0.get(key).copied().or_else(|| TypedTag::parse(key))?;
        Some(TypedTag { tag, kind: kind.or_else(|| self.of(tag)?.1.kind) })
    }

    pub fn of(&self, tag: u16) -> Option<(&str, TypedTag)> {
        self.0.iter().find(|(_, it)| it.tag == tag).map(|(name, it)| (name.as_str(), *it))
    }

    pub(crate) fn read(value: &Value) -> Result<Self> {
        let entries = value.entries();
        let entries =
            entries.ok_or_else(|| value.place.error(r#"must be like { entity = "0x1400" }"#))?;
        let read = |(name, value): (&str, Value)| {
            let tag = value::text(&value).ok().and_then(TypedTag::parse).ok_or_else(|| {
                value.place.error(
                    "must be a tag in quotes, like \"0x1400\" or \"0x1400:Int2\"; the types are \
                     OctetString, COctetString, Int1, Int2, Int4 and Int8",
                )
            })?;
            Ok((name.to_owned(), tag))
        };
        entries.into_iter().map(read).collect::<Result<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{load, refusal};

    fn acme(names: &str) -> String {
        format!("customers.acme = {{ password = 'pw', tlv_names = {names} }}")
    }

    #[test]
    fn a_tag_has_its_own_type_or_else_that_of_its_name() {
        let catalogue = load(&acme("{ PE_ID = '0x1400:int8' }")).catalogue;
        let names = &catalogue.customer("acme").unwrap().tlv_names;
        let typed = |tag, kind| Some(TypedTag { tag, kind });
        assert_eq!(names.find("PE_ID"), typed(0x1400, Some(TlvKind::Integer(8))));
        assert_eq!(names.find("5120"), names.find("PE_ID"));
        assert_eq!(names.find("0x1400:COctetString"), typed(0x1400, Some(TlvKind::CString)));
        assert_eq!(names.find("0X1401"), typed(0x1401, None));
        assert_eq!(["other", "0x10000", "1:Int3", ""].map(|key| names.find(key)), [None; 4]);
    }

    #[test]
    fn a_wrong_tag_is_refused_with_the_types() {
        assert!(refusal(&acme("{ a = '0x1400:text' }")).contains("the types are OctetString"));
        assert!(refusal(&acme("['a']")).contains("must be like"));
    }
}
