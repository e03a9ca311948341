//! How a supplier writes receipts and message ids.

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::{self, boolean, one_of};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReceiptProfile {
    pub ids: IdRules,
    /// Where a receipt's TLVs and text disagree, the text is right.
    pub trusts_text: bool,
    /// A deliver_sm that reads as a receipt is one, even if esm_class does not say so.
    pub by_text: bool,
    /// The first part to report speaks for the message.
    pub any_part: bool,
    /// Suppliers of one group may get each other's receipts.
    pub group: Option<String>,
    /// By `stat:` word, or by message_state in decimal.
    states: Vec<(String, Meaning)>,
}

/// How the ids in receipts relate to those in responses. Equal bases mean no conversion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdRules {
    pub response: IdBase,
    pub text: IdBase,
    pub tlv: IdBase,
    /// Letter case and leading zeros count.
    pub exact: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IdBase {
    #[default]
    Decimal = 10,
    Hex = 16,
}

/// What a receipt's state says of the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Delivered,
    Undeliverable,
    Expired,
    Rejected,
    Deleted,
    Unknown,
    /// The supplier has it, and will say no more.
    Sent,
    /// Not final.
    Accepted,
    /// Not final.
    Enroute,
}

const MEANINGS: [(&str, Meaning); 9] = [
    ("delivered", Meaning::Delivered),
    ("undeliverable", Meaning::Undeliverable),
    ("expired", Meaning::Expired),
    ("rejected", Meaning::Rejected),
    ("deleted", Meaning::Deleted),
    ("unknown", Meaning::Unknown),
    ("sent", Meaning::Sent),
    ("accepted", Meaning::Accepted),
    ("enroute", Meaning::Enroute),
];

impl ReceiptProfile {
    /// What the operator says that a word or a number means.
    pub fn meaning(&self, state: &[u8]) -> Option<Meaning> {
        let entry = self.states.iter().find(|(key, _)| key.as_bytes().eq_ignore_ascii_case(state));
        entry.map(|&(_, meaning)| meaning)
    }

    pub fn has_own_states(&self) -> bool {
        !self.states.is_empty()
    }

    pub(crate) fn read(table: &Table) -> Result<Self> {
        let either = |key, no, yes| {
            let choice = table.optional(key, |it| one_of(it, &[(no, false), (yes, true)]))?;
            Ok(choice.unwrap_or(false))
        };
        Ok(Self {
            ids: IdRules::read(table)?,
            trusts_text: either("receipt_trusts", "tlv", "text")?,
            by_text: table.optional("receipts_by_text", boolean)?.unwrap_or(false),
            any_part: either("receipt_parts", "all", "any")?,
            group: table.optional("receipt_group", group)?,
            states: table.optional("receipt_states", states)?.unwrap_or_default(),
        })
    }
}

impl IdRules {
    fn read(table: &Table) -> Result<Self> {
        let bases = [IdBase::Decimal, IdBase::Hex].map(|base| (base.word(), base));
        let base = |key| table.optional(key, |it| one_of(it, &bases));
        let (response, text, tlv) =
            (base("response_id_base")?, base("text_id_base")?, base("tlv_id_base")?);
        let place = || table.place_of("response_id_base");
        match (response, text.or(tlv)) {
            (None, Some(_)) => {
                return Err(place().error(
                    r#"missing, and a receipt's id is converted to it; add response_id_base = "hex" or "decimal""#,
                ));
            }
            (Some(_), None) => place().warn("has no effect without text_id_base or tlv_id_base"),
            _ => {}
        }
        let response = response.unwrap_or_default();
        Ok(Self {
            response,
            text: text.unwrap_or(response),
            tlv: tlv.unwrap_or(response),
            exact: table.optional("exact_ids", boolean)?.unwrap_or(false),
        })
    }
}

impl IdBase {
    /// As a file spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Decimal => "decimal",
            Self::Hex => "hex",
        }
    }
}

fn group(value: &Value) -> Result<String> {
    match value::text(value)? {
        name if (1..=64).contains(&name.len()) && value::is_made_of(name, "-_") => Ok(name.into()),
        _ => Err(value.place.error("must be a name of 1 to 64 letters, digits, - or _")),
    }
}

fn states(value: &Value) -> Result<Vec<(String, Meaning)>> {
    let mend = || value.place.error(r#"must be a table, like { ACCEPTD = "sent", 9 = "expired" }"#);
    let mut states = Vec::<(String, Meaning)>::new();
    for (word, meaning) in value.entries().ok_or_else(mend)? {
        if word.is_empty() || !word.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':') {
            return Err(meaning.place.error("must be the one word after stat:, or a number"));
        }
        let word = word.to_ascii_uppercase();
        if states.iter().any(|(other, _)| *other == word) {
            return Err(meaning.place.error("differs from another only by case; keep one"));
        }
        states.push((word, one_of(&meaning, &MEANINGS)?));
    }
    states.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(states)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, load, refusal, warnings};

    fn file(keys: &str) -> String {
        format!("{CARRIER}[suppliers.carrier.profile]\n{keys}")
    }

    fn profile(keys: &str) -> ReceiptProfile {
        load(&file(keys)).catalogue.supplier("carrier").unwrap().profile.receipts.clone()
    }

    #[test]
    fn a_receipts_id_is_in_the_responses_base_unless_it_is_given_another() {
        let IdRules { response, text, tlv, .. } =
            profile("response_id_base = 'HEX'\ntext_id_base = 'decimal'").ids;
        assert_eq!([response, text, tlv], [IdBase::Hex, IdBase::Decimal, IdBase::Hex]);
        assert!(warnings(&file("response_id_base = 'hex'")).contains("has no effect without"));
    }

    #[test]
    fn states_are_found_in_any_case() {
        let profile = profile("receipt_states = { Acceptd = 'Sent', 9 = 'en-route' }");
        let found = [&b"ACCEPTd"[..], b"9", b"DELIVRD"].map(|state| profile.meaning(state));
        assert_eq!(found, [Some(Meaning::Sent), Some(Meaning::Enroute), None]);
    }

    #[test]
    fn a_bad_setting_is_told_what_would_do() {
        for (keys, mend) in [
            ("text_id_base = 'hex'", r#"add response_id_base = "hex" or "decimal""#),
            ("tlv_id_base = 16", r#"tlv_id_base: must be one of "decimal", "hex""#),
            ("receipt_parts = 'first'", r#"must be one of "all", "any""#),
            ("receipt_group = ''", "1 to 64 letters, digits, - or _"),
            ("receipt_states = ['A']", r#"like { ACCEPTD = "sent", 9 = "expired" }"#),
            ("receipt_states = { 'stat:A' = 'sent' }", "the one word after stat:, or a number"),
            ("receipt_states = { a = 'sent', A = 'sent' }", "only by case; keep one"),
            ("receipt_states = { A = 'final' }", r#""sent", "accepted", "enroute""#),
        ] {
            let refusal = refusal(&file(keys));
            assert!(refusal.ends_with(mend), "{refusal}");
        }
    }
}
