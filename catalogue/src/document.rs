//! A catalogue as it was written, which is the form in which it is stored and compared.
//!
//! A node reads a stored one with the code that reads files, so a new key needs nothing here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use prost::Message;

use crate::catalogue::Lineage;
use crate::difference::{self, Change};
use crate::error::Result;
use crate::item::{Entries, Item, quoted};
use crate::key::Digest;
use crate::reader::{self, Table};
use crate::{Catalogue, Key, schema};

/// What a file says, without its layout and comments, and with its secrets resolved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    catalogue: Entries,
    settings: Entries,
}

/// A keyed hash of each node setting that a file gives, by dotted key.
pub type Settings = BTreeMap<String, String>;

impl Draft {
    /// Call it last: it learns which values are secrets from their having been read as such.
    pub(crate) fn read(file: &Table) -> Self {
        let mut draft = Self::default();
        for (name, value) in file.entries() {
            let (item, is_setting) = (Item::read(value), schema::NODE_SETTINGS.contains(name));
            if !item.is_empty() {
                let part = if is_setting { &mut draft.settings } else { &mut draft.catalogue };
                part.by_key.insert((*name).into(), item);
            }
        }
        draft
    }

    pub fn document(&self, key: &Key) -> Document {
        let mut tables = self.catalogue.clone();
        tables.by_key.values_mut().for_each(|table| table.hash_passwords(key));
        Document { tables }
    }

    pub fn settings(&self, key: &Key) -> Settings {
        let mut settings = Settings::new();
        for (table, entries) in &self.settings.by_key {
            for (name, item) in entries.table().into_iter().flatten() {
                let digest = key.hash("setting", &[&item.encode_to_vec()]);
                settings.insert(format!("{table}.{name}"), hex::encode(&digest[..8]));
            }
        }
        settings
    }
}

/// Customers' passwords are hashed in it. Suppliers' are not, so store it only under a seal.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Document {
    #[prost(message, required, tag = "1")]
    tables: Entries,
}

impl Document {
    /// Equal for equal documents, and useless without the key.
    pub fn fingerprint(&self, key: &Key) -> Digest {
        key.hash("document", &[&self.encode_to_vec()])
    }

    pub fn suppliers(&self) -> impl Iterator<Item = &String> {
        self.tables
            .by_key
            .get("suppliers")
            .and_then(Item::table)
            .into_iter()
            .flat_map(|it| it.keys())
    }

    /// What turns this into `new`. It is empty only if they are equal.
    pub fn changes_to(&self, new: &Self) -> Vec<Change> {
        difference::between(&self.tables.by_key, &new.tables.by_key)
    }

    /// `removed` names the suppliers that only earlier versions have.
    pub fn catalogue(
        &self,
        key: &Key,
        version: u64,
        removed: BTreeSet<String>,
    ) -> Result<Catalogue> {
        let mut text = String::new();
        for (name, table) in &self.tables.by_key {
            text.extend([&quoted(name), "="]);
            table.write(&mut text);
            text.push('\n');
        }
        let name = format!("version {version} of the catalogue");
        let (catalogue, _) = reader::read(&text, Path::new(&name), Some(key), Catalogue::read)?;
        Ok(catalogue.with(Lineage { version, removed }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, document, key, load};

    const ACME: &str = "[customers.acme]\npassword = 's3cret'\n";

    fn stored(text: &str) -> Catalogue {
        let document = Document::decode(&document(text).encode_to_vec()[..]).unwrap();
        document.catalogue(&key(1), 2, ["old".into()].into()).unwrap()
    }

    #[test]
    fn a_stored_catalogue_says_what_its_file_said() {
        let text = format!(
            "{CARRIER}window = 0x10\nreceipts = false\nsystem_type = 'a\"\\é'\n\
             [[routes]]\nprefixes = [+44, '0033', 1_0]\nsuppliers = ['carrier']"
        );
        let (file, stored) = (load(&text).catalogue, stored(&text));
        assert_eq!(stored.supplier("carrier"), file.supplier("carrier"));
        assert!(["447", "336", "101"].iter().all(|it| stored.route(it.as_bytes()).is_some()));
    }

    #[test]
    fn a_customers_password_is_stored_only_as_a_hash_that_accepts_it() {
        assert!(!document(ACME).encode_to_vec().windows(6).any(|bytes| bytes == b"s3cret"));
        let acme = stored(ACME).customer("acme").unwrap().clone();
        assert_eq!(acme.password.clear(), None);
        assert!(acme.accepts(b"s3cret"));
        assert!(!acme.accepts(b"s3cret\0") && !acme.accepts(b""));

        let other_key = document(ACME).catalogue(&key(2), 1, BTreeSet::new()).unwrap();
        assert!(!other_key.customer("acme").unwrap().accepts(b"s3cret"));
    }

    #[test]
    fn an_unchanged_password_is_equal_across_versions() {
        let password = |text: &str| stored(text).customer("acme").unwrap().password.clone();
        assert_eq!(password(ACME), password(&format!("{ACME}rate = 5")));
        assert_ne!(password(ACME), password(&ACME.replace("s3cret", "new")));
    }

    #[test]
    fn layout_node_settings_and_the_source_of_a_secret_are_not_part_of_it() {
        let plain = document("[customers.acme]\npassword = 'catalogue'\nrate = 5");
        let other = "node.data_dir = 'x' # here\n\
                     customers.acme = { rate = 5, password = { env = 'CARGO_PKG_NAME' } }\n[suppliers]";
        assert_eq!(plain.fingerprint(&key(1)), document(other).fingerprint(&key(1)));
    }

    #[test]
    fn a_supplier_is_gone_only_if_it_is_remembered_as_removed() {
        let catalogue = stored(CARRIER);
        assert!(catalogue.has_removed("old"));
        assert!(!catalogue.has_removed("carrier") && !catalogue.has_removed("newer"));
    }
}
