//! A stream of billing records to one receiver.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::{DAY, MINUTE};
use crate::{Catalogue, Folder, schema, value};

/// Its name is part of its topics' and its files' names.
const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Export {
    pub name: String,
    pub folder: Folder,
    /// Files are cut at multiples of this, counted from midnight UTC.
    pub interval: Duration,
    pub max_size: u64,
    /// Without it, only the records that already wait are handed over.
    pub collect: bool,
    customers: Option<BTreeSet<String>>,
    suppliers: Option<BTreeSet<String>>,
}

impl Export {
    /// Whether a message that ends now gets a record here.
    pub fn takes(&self, customer: &str, supplier: &str) -> bool {
        let has =
            |names: &Option<BTreeSet<_>>, name| names.as_ref().is_none_or(|it| it.contains(name));
        self.collect && has(&self.customers, customer) && has(&self.suppliers, supplier)
    }

    /// In order of name.
    pub(crate) fn read_all(file: &Table, catalogue: &Catalogue) -> Result<Vec<Self>> {
        let mut exports = Vec::<Self>::new();
        for (name, table) in file.named_tables("exports", &schema::EXPORT)? {
            if let Some(twin) = exports.iter().find(|it| it.name.eq_ignore_ascii_case(name)) {
                let fault = format!("differs from {} only by case; rename one", twin.name);
                return Err(table.place.error(fault));
            }
            exports.push(Self::read(name, &table, catalogue)?);
        }
        exports.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(exports)
    }

    /// Whether an export could be called so.
    pub fn is_name(name: &str) -> bool {
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        starts_well && name.len() <= LONGEST_NAME && value::is_made_of(name, "-_")
    }

    fn read(name: &str, table: &Table, catalogue: &Catalogue) -> Result<Self> {
        if !Self::is_name(name) {
            return Err(table.place.error(format!(
                "its name must be up to {LONGEST_NAME} letters, digits, - and _, \
                 and start with a letter or a digit"
            )));
        }
        let no_folder = || {
            table
                .place_of("folder")
                .error(r#"missing; add folder = "PATH" or "sftp://user@host/path""#)
        };
        let customers = Vec::from_iter(catalogue.customers().map(|it| it.name.as_str()));
        let suppliers = Vec::from_iter(catalogue.suppliers().map(|it| it.name.as_str()));
        Ok(Self {
            name: name.into(),
            folder: Folder::read(table)?.ok_or_else(no_folder)?,
            interval: table.optional("interval", value::duration_up_to(DAY))?.unwrap_or(5 * MINUTE),
            max_size: table
                .optional("max_size", value::size_at_least(1 << 10))?
                .unwrap_or(64 << 20),
            collect: table.optional("collect", value::boolean)?.unwrap_or(true),
            customers: table.optional("customers", |it| names(it, "customer", &customers))?,
            suppliers: table.optional("suppliers", |it| names(it, "supplier", &suppliers))?,
        })
    }
}

/// An unknown name is no error, since a removed account's last messages have yet to end.
fn names(value: &Value, kind: &str, known: &[&str]) -> Result<BTreeSet<String>> {
    let name = |item: &Value| {
        let name = value::text(item)?;
        if !known.contains(&name) {
            let hint = schema::closest(name, known.iter().copied());
            let hint = hint.map(|it| format!("; did you mean {it:?}?")).unwrap_or_default();
            item.place.warn(format!("there is no {kind} {name:?}{hint}"));
        }
        Ok(name.to_owned())
    };
    value::non_empty_list(value, r#"["NAME"]"#)?.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, key, load, refusal, warnings};
    use crate::{Config, Document, Sftp};

    const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIBwHaRqqOdJeRZmwTlWLVfFiW82RckwkyCdL2FXHiw+4";
    const FINGERPRINT: &str = "SHA256:7AWfaL9UmaJ7nZqX2MMKBaQerk20hRqz6tQdeYUS31o";

    fn on_server(url: &str, login: &str) -> String {
        format!("[exports.bills]\nfolder = '{url}'\n[exports.bills.sftp]\n{login}\n")
    }

    fn server(url: &str, login: &str) -> Sftp {
        match &load(&on_server(url, login)).catalogue.exports()[0].folder {
            Folder::Sftp(sftp) => sftp.clone(),
            local => panic!("{local} is not on a server"),
        }
    }

    fn stored(config: &Config) -> Catalogue {
        config.draft.document(&key(1)).catalogue(&key(1), 1, &Document::default()).unwrap()
    }

    #[test]
    fn a_url_gives_the_user_the_address_and_the_path() {
        for (url, expected) in [
            ("sftp://ann@a.test/in/bills/", ["ann", "a.test:22", "/in/bills"]),
            ("SFTP://ann%40x@[::1]:2222/~/my bills", ["ann@x", "[::1]:2222", "my bills"]),
            ("sftp://ann@a.test", ["ann", "a.test:22", "."]),
            ("sftp://ann@a.test/~/", ["ann", "a.test:22", "."]),
            ("sftp://ann@a.test/", ["ann", "a.test:22", "/"]),
        ] {
            let Sftp { user, address, path, .. } = server(url, "password = 'pw'");
            assert_eq!([user, address, path], expected);
        }
    }

    #[test]
    fn a_host_key_is_taken_as_any_tool_prints_it() {
        for line in [
            FINGERPRINT.to_owned(),
            format!("256 {FINGERPRINT} a.test (ED25519)"),
            format!("ssh-ed25519 {KEY} root@a"),
            format!("[a.test]:2222 ssh-ed25519 {KEY}"),
        ] {
            let sftp =
                server("sftp://u@a.test", &format!("password = 'pw'\nhost_keys = ['{line}']"));
            assert_eq!(sftp.host_keys[0].fingerprint, FINGERPRINT, "{line}");
        }
    }

    #[test]
    fn what_is_wrong_is_named_and_no_secret_is_shown() {
        let (url, password) = ("sftp://u@a.test/in", "password = '424242'");
        let revoked = format!("{password}\nhost_keys = ['@revoked a.test ssh-ed25519 {KEY}']");
        for (text, expected) in [
            (on_server("sftp://u:424242@a.test", password), "must hold no password"),
            (on_server("sftp://a.test/in", password), "sftp://user@host:port/path"),
            (on_server("ftp://u@a.test/in", password), "sftp://user@host:port/path"),
            (on_server("u@a.test:/in", password), "sftp://user@host:port/path"),
            (on_server("in", password), "sftp: needs folder"),
            (on_server(url, ""), "needs key"),
            (on_server(url, "passphrase = '424242'"), "unlocks a key"),
            (on_server(url, "key = { env = 'CARGO_PKG_NAME' }"), "holds no private key"),
            (on_server(url, &format!("{password}\nhost_keys = ['ab:cd']")), "be a fingerprint"),
            (on_server(url, &revoked), "be a fingerprint"),
            ("[exports.bills]".into(), "folder: missing"),
            ("[exports.'a/b']\nfolder = 'x'".into(), "its name must be"),
            ("exports.a.folder = 'x'\nexports.A.folder = 'y'".into(), "only by case"),
        ] {
            let refusal = refusal(&text);
            assert!(refusal.contains(expected) && !refusal.contains("424242"), "{refusal}");
        }
    }

    #[test]
    fn a_stored_catalogue_has_the_key_and_the_folder_that_lay_beside_the_file() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("id"), "-----BEGIN PRIVATE KEY-----\n424242").unwrap();
        let text = on_server("sftp://u@a.test", "key = 'id'") + "[exports.here]\nfolder = './out/'";
        let config = Config::parse(&text, folder.path().join("a.toml")).unwrap();

        assert_eq!(stored(&config).exports(), config.catalogue.exports());
        let out = folder.path().canonicalize().unwrap().join("out");
        assert_eq!(stored(&config).export("here").unwrap().folder, Folder::Local(out));
        assert!(!format!("{config:?}").contains("424242"));
    }

    #[test]
    fn an_export_takes_only_the_accounts_that_it_lists() {
        let text = format!("{CARRIER}[exports.a]\nfolder = 'x'\nsuppliers = ['carrier', 'carier']");
        let export = load(&text).catalogue.exports()[0].clone();
        assert!(export.takes("acme", "carrier") && !export.takes("acme", ""));
        assert!(warnings(&text).contains(r#"no supplier "carier"; did you mean "carrier"?"#));
        assert!(!Export { collect: false, ..export }.takes("acme", "carrier"));
    }
}
