//! What the unit tests share.

use catalogue::{Config, Document, Key};
use tempfile::TempDir;

pub fn key(number: u8) -> Key {
    Key::parse(&format!("{number:064}")).unwrap()
}

pub fn supplier(name: &str) -> String {
    format!("suppliers.{name} = {{ address = 'localhost:1', system_id = 'us', password = 'pw' }}\n")
}

pub fn config(dir: &TempDir, text: &str) -> Config {
    Config::parse(text, dir.path().join("smsluice.toml")).unwrap()
}

pub fn document(key: &Key, text: &str) -> Document {
    Config::parse(text, "smsluice.toml").unwrap().draft.document(key)
}
