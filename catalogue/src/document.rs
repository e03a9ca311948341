//! A catalogue as it was written, which is the form in which it is stored and compared.
//!
//! A node reads a stored one with the code that reads files, so a new key needs nothing here.

use std::collections::BTreeMap;
use std::path::Path;

use prost::Message;
use toml::de::DeValue;

use crate::difference::{self, Change};
use crate::error::Result;
use crate::item::{Entries, Item, quoted};
use crate::key::Digest;
use crate::reader::{self, Table};
use crate::{Catalogue, Key, Secret, schema};

/// What a file says, without its layout and comments, and with its secrets and files read in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    pub(crate) catalogue: Entries,
    settings: Entries,
    uses_environment: bool,
}

/// A keyed hash of each node setting that a file gives, by dotted key.
pub type Settings = BTreeMap<String, String>;

impl Draft {
    /// Call it last: it learns which values are secrets from their having been read as such.
    pub(crate) fn read(file: &Table) -> Self {
        let mut draft = Self::default();
        for (name, value) in file.entries() {
            let (item, is_setting) = (Item::read(value), schema::NODE_SETTINGS.contains(name));
            draft.uses_environment |= !is_setting && uses_environment(value.toml);
            if !item.is_empty() {
                let part = if is_setting { &mut draft.settings } else { &mut draft.catalogue };
                part.by_key.insert((*name).into(), item);
            }
        }
        draft
    }

    pub fn is_empty(&self) -> bool {
        self.catalogue.by_key.is_empty() && self.settings.by_key.is_empty()
    }

    /// Whether another process may read another catalogue from the same file.
    pub fn uses_environment(&self) -> bool {
        self.uses_environment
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

fn uses_environment(value: &DeValue) -> bool {
    value.as_table().into_iter().flatten().any(|(key, value)| {
        (key.get_ref() == "env" && value.get_ref().is_str()) || uses_environment(value.get_ref())
    })
}

/// Customers' passwords are hashed in it. Suppliers' are not, so store it only under a seal.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Document {
    #[prost(message, required, tag = "1")]
    pub(crate) tables: Entries,
}

impl Document {
    /// Equal for equal documents, and useless without the key.
    pub fn fingerprint(&self, key: &Key) -> Digest {
        key.hash("document", &[&self.encode_to_vec()])
    }

    pub fn suppliers(&self) -> impl Iterator<Item = &String> {
        self.entries("suppliers").map(|(name, _)| name)
    }

    /// Whether it has any customer or supplier.
    pub fn has_accounts(&self) -> bool {
        self.entries("customers").chain(self.entries("suppliers")).next().is_some()
    }

    /// The suppliers that `new` lacks, of this and of those removed `before`, without passwords.
    pub fn removed_by(&self, new: &Self, before: &Self) -> Self {
        let all = before.entries("suppliers").chain(self.entries("suppliers"));
        let gone = all.filter(|(name, _)| new.supplier(name).is_none());
        Self::of_suppliers(gone.map(|(name, supplier)| {
            let mut keys = supplier.table().cloned().unwrap_or_default();
            keys.remove("tls");
            // The reader insists on one.
            keys.insert("password".into(), Item::hidden(&Secret::new("-")));
            (name.clone(), Item::from(keys))
        }))
    }

    /// The old and the new name of each supplier's account that `new` has under another name.
    pub fn renames<'a>(&'a self, new: &'a Self) -> Vec<(&'a str, &'a str)> {
        let only_in = |one: &'a Self, other: &'a Self| {
            let names = one.suppliers().filter(|name| other.supplier(name).is_none());
            names.filter_map(|name| {
                let keys = one.supplier(name)?.table()?;
                Some((name.as_str(), (keys.get("address"), keys.get("system_id"))))
            })
        };
        let added = Vec::from_iter(only_in(new, self));
        let renamed = only_in(self, new)
            .filter_map(|(old, account)| Some((old, added.iter().find(|it| it.1 == account)?.0)));
        renamed.collect()
    }

    /// What turns this into `new`. It is empty only if they are equal.
    pub fn changes_to(&self, new: &Self) -> Vec<Change> {
        difference::between(&self.tables.by_key, &new.tables.by_key)
    }

    /// `removed` comes from [`Self::removed_by`].
    pub fn catalogue(&self, key: &Key, version: u64, removed: &Self) -> Result<Catalogue> {
        // One by one, since two names may clash, and one that this release refuses cannot be mended.
        let earlier = removed.entries("suppliers").filter_map(|(name, supplier)| {
            Self::of_suppliers([(name.clone(), supplier.clone())]).read(key, version).ok()
        });
        let catalogue = self.read(key, version)?.numbered(version);
        Ok(earlier.fold(catalogue, |catalogue, earlier| catalogue.after(&earlier)))
    }

    fn of_suppliers(suppliers: impl IntoIterator<Item = (String, Item)>) -> Self {
        let suppliers = Item::from(BTreeMap::from_iter(suppliers));
        Self { tables: Entries { by_key: [("suppliers".into(), suppliers)].into() } }
    }

    fn entries(&self, table: &str) -> impl Iterator<Item = (&String, &Item)> {
        self.tables.by_key.get(table).and_then(Item::table).into_iter().flatten()
    }

    fn supplier(&self, name: &str) -> Option<&Item> {
        self.tables.by_key.get("suppliers")?.table()?.get(name)
    }

    fn read(&self, key: &Key, version: u64) -> Result<Catalogue> {
        let mut text = String::new();
        for (name, table) in &self.tables.by_key {
            text.extend([&quoted(name), "="]);
            table.write(&mut text);
            text.push('\n');
        }
        let name = format!("version {version} of the catalogue");
        let (catalogue, _) = reader::read(&text, Path::new(&name), Some(key), Catalogue::read)?;
        Ok(catalogue)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, document, key, load};

    const ACME: &str = "[customers.acme]\npassword = 's3cret'\n";

    fn stored(text: &str) -> Catalogue {
        let document = Document::decode(&document(text).encode_to_vec()[..]).unwrap();
        let old = CARRIER.replace("carrier", "old") + "receipts = false";
        let removed = self::document(&old).removed_by(&document, &Document::default());
        document.catalogue(&key(1), 2, &removed).unwrap()
    }

    #[test]
    fn a_stored_catalogue_says_what_its_file_said() {
        let text = format!(
            "{CARRIER}window = 0x10\nreceipts = false\nsystem_type = 'a\"\\é'\n\
             [[routes]]\nprefixes = [+44, '0033', 1_0]\nsuppliers = ['carrier']"
        );
        let (file, stored) = (load(&text).catalogue, stored(&text));
        assert_eq!(stored.supplier("carrier"), file.supplier("carrier"));
        assert_eq!(stored.routing(), file.routing());
    }

    #[test]
    fn a_removed_supplier_is_remembered_though_its_costs_name_networks() {
        let dir = tempfile::tempdir().unwrap();
        let table = dir.path().join("networks.csv");
        std::fs::write(&table, "prefix,mcc,mnc,country\n447700,234,15,GB\n").unwrap();
        let old = document(&format!(
            "routing.networks = {{ file = {table:?} }}\n{CARRIER}\
             currency = 'EUR'\ncosts = {{ '234-15' = 0.02, GB = 0.03 }}"
        ));
        let new = document(ACME);
        let removed = old.removed_by(&new, &Document::default());
        assert!(new.catalogue(&key(1), 2, &removed).unwrap().has_removed("carrier"));
    }

    #[test]
    fn a_customers_password_is_stored_only_as_a_hash_that_accepts_it() {
        assert!(!document(ACME).encode_to_vec().windows(6).any(|bytes| bytes == b"s3cret"));
        let acme = stored(ACME).customer("acme").unwrap().clone();
        assert_eq!(acme.password.clear(), None);
        assert!(acme.accepts(b"s3cret"));
        assert!(!acme.accepts(b"s3cret\0") && !acme.accepts(b""));

        let other_key = document(ACME).catalogue(&key(2), 1, &Document::default()).unwrap();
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

    #[test]
    fn a_removed_supplier_keeps_its_settings_but_not_its_password() {
        let catalogue = stored(CARRIER);
        let old = catalogue.last_known("old").unwrap();
        assert_eq!((old.receipts, old.password.expose()), (false, "-"));
        assert_eq!(catalogue.supplier("old"), None);
    }

    #[test]
    fn a_secret_from_the_environment_is_noticed() {
        let uses = |text| load(text).draft.uses_environment();
        assert!(uses("customers.acme.password = { env = 'CARGO_PKG_NAME' }"));
        assert!(!uses("customers.env.password = 'pw'"));
    }
}
