//! Readers for the values that TLS tables share.
//!
//! A peer's certificates and keys are secrets of the catalogue: their text travels with it, so
//! no other node needs the files.

use std::fs;
use std::time::SystemTime;

use tls::{Authorities, Fault, Identity, ServerName, Trust};

use crate::error::{ConfigError, Result};
use crate::item::Item;
use crate::reader::{Table, Value};
use crate::schema::Schema;
use crate::{Secret, value};

/// An account's `tls`: `None` if it is false or left out, and an empty table if it is true.
pub(crate) fn table<'a>(account: &Table<'a>, schema: &'static Schema) -> Result<Option<Table<'a>>> {
    let Some(value) = account.get("tls") else { return Ok(None) };
    match value.toml.as_bool() {
        Some(is_on) => Ok(is_on.then(|| Table::empty(value.place.clone(), schema))),
        None if value.toml.is_table() => value.table(schema).map(Some),
        None => Err(value.place.error(format!(
            "must be true or false, without quotes, or a table headed {}",
            schema.header
        ))),
    }
}

/// From `ca` or `fingerprints`.
pub(crate) fn trust(table: &Table) -> Result<Option<Trust>> {
    let authorities = |value: &Value| {
        Authorities::from_pem(text(value)?.expose().as_bytes())
            .map_err(|fault| value.place.error(fault.to_string()))
    };
    let pin = |value: &Value| {
        value::text(value)?.parse().map_err(|_| {
            value.place.error(
                "must be 64 hex digits, as `openssl x509 -noout -fingerprint -sha256` prints them",
            )
        })
    };
    let pins =
        |value: &Value| value::non_empty_list(value, r#"["AB:CD:..."]"#)?.iter().map(pin).collect();
    match (table.optional("ca", authorities)?, table.optional("fingerprints", pins)?) {
        (Some(_), Some(_)) => Err(table.place.error("has both ca and fingerprints; keep one")),
        (authorities, pins) => Ok(authorities.map(Trust::Authorities).or(pins.map(Trust::Pinned))),
    }
}

/// From `certificate` and `key`.
pub(crate) fn identity(table: &Table) -> Result<Option<Identity>> {
    if table.get("certificate").or(table.get("key")).is_none() {
        return Ok(None);
    }
    let certificate = table.required("certificate", r#""client.pem""#, text)?;
    let key = table.required("key", r#""client.key""#, text)?;
    let identity = Identity::from_pem(certificate.expose().as_bytes(), key.expose().as_bytes());
    let identity = identity.map_err(|fault| blame(table, fault))?;
    warn_of_dates(table, &identity);
    Ok(Some(identity))
}

pub(crate) fn name(value: &Value) -> Result<ServerName<'static>> {
    let name = value::text(value)?.trim().to_owned().try_into();
    name.map_err(|_| value.place.error("must be a DNS name or an IP address, without a port"))
}

pub(crate) fn blame(table: &Table, fault: Fault) -> ConfigError {
    match fault {
        Fault::Certificate(why) => table.place_of("certificate").error(why),
        Fault::Key(why) => table.place_of("key").error(why),
    }
}

/// No error, since time alone must not make a stored catalogue unreadable.
pub(crate) fn warn_of_dates(table: &Table, identity: &Identity) {
    if let Some(warning) = identity.warning(SystemTime::now()) {
        table.place_of("certificate").warn(warning);
    }
}

pub(crate) fn text(value: &Value) -> Result<Secret> {
    if value.toml.as_str().is_none_or(|text| text.contains("-----BEGIN")) {
        return Secret::read(value);
    }
    // The path is not shown: it may be a key that was pasted without its first line.
    let bytes = fs::read(value::path(value)?);
    let bytes =
        bytes.map_err(|error| value.place.error(format!("cannot read the file: {error}")))?;
    let text = Secret::new(String::from_utf8_lossy(&bytes));
    value.place.stand_in(Item::hidden(&text));
    Ok(text)
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};
    use tempfile::TempDir;

    use super::*;
    use crate::testing::{CARRIER, key};
    use crate::{Config, Document};

    /// With `a.pem`, `a.key`, `b.pem` and `b.key`. The second has expired.
    fn folder() -> TempDir {
        let folder = TempDir::new().unwrap();
        for (name, year) in [("a", 3000), ("b", 2020)] {
            let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
            params.not_after = date_time_ymd(year, 1, 1);
            let path = folder.path().join(name);
            fs::write(path.with_extension("pem"), params.self_signed(&key).unwrap().pem()).unwrap();
            fs::write(path.with_extension("key"), key.serialize_pem()).unwrap();
        }
        folder
    }

    fn load(folder: &TempDir, text: &str) -> Result<Config> {
        Config::parse(&format!("{CARRIER}{text}"), folder.path().join("a.toml"))
    }

    #[test]
    fn certificates_travel_in_the_catalogue_and_leave_it_with_their_supplier() {
        let text = "tls = { ca = 'b.pem', certificate = { file = 'a.pem' }, key = 'a.key' }";
        let config = load(&folder(), text).unwrap();
        let (document, none) = (config.draft.document(&key(1)), Document::default());
        let stored = document.catalogue(&key(1), 1, &none).unwrap();
        assert!(stored.supplier("carrier").unwrap().dial.tls.as_ref().unwrap().identity.is_some());
        assert_eq!(stored.supplier("carrier"), config.catalogue.supplier("carrier"));

        let shown = Vec::from_iter(none.changes_to(&document).iter().map(ToString::to_string));
        let removed = document.removed_by(&none, &none).encode_to_vec();
        let seen = format!("{shown:?} {config:?} {}", String::from_utf8_lossy(&removed));
        assert!(!seen.contains("PRIVATE KEY"));
    }

    #[test]
    fn what_is_wrong_with_a_certificate_or_key_is_named_at_its_line() {
        let folder = folder();
        for table in ["smpp.tls", "suppliers.carrier.tls"] {
            let load = |keys| load(&folder, &format!("[{table}]\n{keys}"));
            for (keys, line, expected) in [
                ("certificate = 'a.pem'", 5, "key: missing"),
                ("certificate = 'c.pem'\nkey = 'a.key'", 6, "certificate: cannot read the file"),
                ("certificate = 'a.key'\nkey = 'a.key'", 6, "certificate: holds no PEM"),
                ("certificate = 'a.pem'\nkey = 'b.key'", 7, "key: is not the key"),
            ] {
                let refusal = load(keys).unwrap_err().to_string();
                assert!(refusal.contains(&format!(":{line}: {table}.{expected}")), "{refusal}");
            }
            let warnings = load("certificate = 'b.pem'\nkey = 'b.key'").unwrap().warnings;
            assert!(warnings.last().unwrap().message.starts_with("expired at 2020-01-01"));
        }
    }

    #[test]
    fn settings_that_would_verify_less_than_they_seem_to_are_refused() {
        let (folder, pin) = (folder(), format!("fingerprints = ['{}']", "ab".repeat(32)));
        let acme = "[customers.acme]\npassword = 'pw'\n";
        for (text, expected) in [
            ("tls = 'yes'".into(), "must be true or false"),
            ("tls.fingerprints = []".into(), "must list at least one"),
            ("tls.fingerprints = ['ab:cd']".into(), "must be 64 hex digits"),
            (format!("tls = {{ ca = 'a.pem', {pin} }}"), "keep one"),
            (format!("{acme}tls = {{ client_name = 'a.test', {pin} }}"), "only with ca"),
            (format!("{acme}tls.client_name = 'a.test'"), "only with ca"),
        ] {
            let refusal = load(&folder, &text).unwrap_err().to_string();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
