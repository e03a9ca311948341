//! A tree of TOML values that knows which of them are secrets, and no key by name.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use toml::de::DeValue;

use crate::reader::Value;
use crate::{Key, Secret, password};

/// Tables are in order of key, so equal trees encode alike.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Item {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    pub kind: Option<Kind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
#[prost(skip_debug)]
pub(crate) enum Kind {
    #[prost(message, tag = "1")]
    Table(Entries),
    #[prost(message, tag = "2")]
    List(Items),
    /// As TOML spells it.
    #[prost(string, tag = "3")]
    Plain(String),
    /// A secret that a node needs in clear, or the hash of one that it does not.
    #[prost(string, tag = "4")]
    Hidden(String),
    /// In drafts only.
    #[prost(message, tag = "5")]
    Password(Unhashed),
    /// The entries of a list that came from a file, sorted, one to a line.
    #[prost(string, tag = "6")]
    Lines(String),
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Entries {
    #[prost(btree_map = "string, message", tag = "1")]
    pub by_key: BTreeMap<String, Item>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Items {
    #[prost(message, repeated, tag = "1")]
    pub in_order: Vec<Item>,
}

#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Unhashed {
    #[prost(string, tag = "1")]
    salt: String,
    #[prost(string, tag = "2")]
    pub password: String,
}

impl Item {
    fn of(kind: Kind) -> Self {
        Self { kind: Some(kind) }
    }

    pub fn hidden(secret: &Secret) -> Self {
        Self::of(Kind::Hidden(secret.expose().into()))
    }

    pub fn password(salt: String, password: &Secret) -> Self {
        Self::of(Kind::Password(Unhashed { salt, password: password.expose().into() }))
    }

    /// Their order in the file means nothing, so sorting it makes no new version.
    pub fn lines(mut entries: Vec<String>) -> Self {
        entries.sort_unstable();
        entries.dedup();
        Self::of(Kind::Lines(entries.join("\n")))
    }

    /// What [`Self::lines`] was given, if this is a stored version and the list came from a file.
    pub fn stored_lines<'a>(value: &Value<'a>) -> Option<std::str::Lines<'a>> {
        value.place.version_key().and(value.toml.as_str()).map(str::lines)
    }

    /// A value that has been read, with its secrets and files as they were resolved.
    pub fn read(value: &Value) -> Self {
        if let Some(stand_in) = value.place.take_stand_in() {
            return stand_in;
        }
        Self::of(match value.toml {
            DeValue::Table(_) => {
                let entries = value.entries().unwrap_or_default().into_iter();
                let by_key = entries.map(|(key, value)| (key.into(), Self::read(&value))).collect();
                Kind::Table(Entries { by_key })
            }
            DeValue::Array(_) => {
                let in_order = value.items().iter().flatten().map(Self::read).collect();
                Kind::List(Items { in_order })
            }
            DeValue::String(text) => Kind::Plain(quoted(text)),
            DeValue::Integer(number) => Kind::Plain(number.to_string()),
            DeValue::Float(number) => Kind::Plain(number.to_string()),
            DeValue::Boolean(flag) => Kind::Plain(flag.to_string()),
            DeValue::Datetime(time) => Kind::Plain(time.to_string()),
        })
    }

    pub fn table(&self) -> Option<&BTreeMap<String, Item>> {
        match &self.kind {
            Some(Kind::Table(table)) => Some(&table.by_key),
            _ => None,
        }
    }

    pub fn list(&self) -> Option<&[Item]> {
        match &self.kind {
            Some(Kind::List(list)) => Some(&list.in_order),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.table().is_some_and(BTreeMap::is_empty) || self.list().is_some_and(<[_]>::is_empty)
    }

    pub fn hash_passwords(&mut self, key: &Key) {
        match &mut self.kind {
            Some(Kind::Table(table)) => {
                table.by_key.values_mut().for_each(|item| item.hash_passwords(key));
            }
            Some(Kind::List(list)) => {
                list.in_order.iter_mut().for_each(|item| item.hash_passwords(key));
            }
            Some(Kind::Password(Unhashed { salt, password })) => {
                let digest = password::hash(key, salt, password.as_bytes());
                self.kind = Some(Kind::Hidden(hex::encode(digest)));
            }
            Some(Kind::Plain(_) | Kind::Hidden(_) | Kind::Lines(_)) | None => {}
        }
    }

    /// Writes it as TOML, secrets and all.
    pub fn write(&self, out: &mut String) {
        match &self.kind {
            Some(Kind::Table(table)) => {
                out.push('{');
                for (index, (key, item)) in table.by_key.iter().enumerate() {
                    out.extend([if index == 0 { "" } else { "," }, &quoted(key), "="]);
                    item.write(out);
                }
                out.push('}');
            }
            Some(Kind::List(list)) => {
                out.push('[');
                for item in &list.in_order {
                    item.write(out);
                    out.push(',');
                }
                out.push(']');
            }
            Some(Kind::Plain(text)) => out.push_str(text),
            Some(Kind::Hidden(text) | Kind::Lines(text)) => out.push_str(&quoted(text)),
            // The parser refuses the gap.
            Some(Kind::Password(_)) | None => {}
        }
    }
}

impl From<BTreeMap<String, Item>> for Item {
    fn from(by_key: BTreeMap<String, Item>) -> Self {
        Self::of(Kind::Table(Entries { by_key }))
    }
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(crate) fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            c if c.is_control() => write!(quoted, "\\u{:04X}", c as u32).expect("a String grows"),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}
