//! What the unit tests share.

use crate::{Config, Document, Key};

/// Four lines, to which a test may add keys.
pub const CARRIER: &str =
    "[suppliers.carrier]\naddress = '127.0.0.1:2776'\nsystem_id = 'sluice'\npassword = 'pw'\n";

#[track_caller]
pub fn load(text: &str) -> Config {
    Config::parse(text, "smsluice.toml").unwrap()
}

#[track_caller]
pub fn refusal(text: &str) -> String {
    Config::parse(text, "smsluice.toml").unwrap_err().to_string()
}

/// One a line.
#[track_caller]
pub fn warnings(text: &str) -> String {
    load(text).warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

pub fn key(number: u8) -> Key {
    Key::parse(&format!("{number:064}")).unwrap()
}

#[track_caller]
pub fn document(text: &str) -> Document {
    load(text).draft.document(&key(1))
}
