//! Where files are exchanged with a partner: a folder on this machine, or on an SFTP server.

use std::fmt;
use std::path::{self, Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;

use crate::error::Result;
use crate::item::{Item, Kind, quoted};
use crate::reader::{Table, Value};
use crate::{Secret, pem, schema, value};

const URL_FORM: &str = r#"must be a path, or be written "sftp://user@host:port/path""#;

/// It is shown as it is written, which holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Folder {
    /// Absolute.
    Local(PathBuf),
    Sftp(Sftp),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sftp {
    pub user: String,
    /// `host:port`.
    pub address: String,
    /// Absolute, or relative to the folder in which a login starts.
    pub path: String,
    /// With none, no server is trusted.
    pub host_keys: Vec<HostKey>,
    pub key: Option<Secret>,
    pub passphrase: Option<Secret>,
    pub password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostKey {
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: String,
    /// Such as `ssh-ed25519`, if the whole key was given.
    pub algorithm: Option<String>,
}

impl Folder {
    /// From a table's `folder` and `sftp`.
    pub(crate) fn read(table: &Table) -> Result<Option<Self>> {
        let folder = match table.get("folder") {
            Some(url) if value::text(url)?.contains("://") => {
                return Ok(Some(Self::Sftp(Sftp::read(
                    url,
                    &table.table("sftp", &schema::SFTP)?,
                )?)));
            }
            Some(path) => Some(Self::Local(local(path)?)),
            None => None,
        };
        match table.get("sftp") {
            Some(sftp) => Err(sftp.place.error(r#"needs folder = "sftp://user@host/path""#)),
            None => Ok(folder),
        }
    }
}

/// The path is stored absolute, since a stored catalogue lies in no folder.
fn local(value: &Value) -> Result<PathBuf> {
    let written = value::text(value)?;
    if written.split('/').next().is_some_and(|first| first.contains('@') && first.contains(':')) {
        return Err(value.place.error(URL_FORM));
    }
    let path = value::path(value)?;
    let base = value.place.resolve(".").canonicalize();
    let path = base.map(|base| base.join(written)).or_else(|_| path::absolute(path));
    let path = path.map_err(|error| value.place.error(format!("cannot be resolved: {error}")))?;
    let path = PathBuf::from_iter(Path::components(&path));
    let text = path.to_str().ok_or_else(|| value.place.error("must lie under a UTF-8 path"))?;
    value.place.stand_in(Item { kind: Some(Kind::Plain(quoted(text))) });
    Ok(path)
}

impl Sftp {
    fn read(url: &Value, login: &Table) -> Result<Self> {
        let (user, address, path) =
            take_apart(value::text(url)?.trim()).map_err(|fault| url.place.error(fault))?;
        let host_keys = |value: &Value| {
            value::list(value, r#"["SHA256:..."]"#)?.iter().map(HostKey::read).collect()
        };
        let sftp = Self {
            user,
            address,
            path,
            host_keys: login.optional("host_keys", host_keys)?.unwrap_or_default(),
            key: login.optional("key", private_key)?,
            passphrase: login.optional("passphrase", Secret::read)?,
            password: login.optional("password", Secret::read)?,
        };
        if sftp.key.is_none() && sftp.passphrase.is_some() {
            let fault = "unlocks a key, and there is none; for a login's password, use password";
            return Err(login.place_of("passphrase").error(fault));
        }
        if sftp.key.is_none() && sftp.password.is_none() {
            return Err(login.place.error(r#"needs key = "PATH" or password = "...""#));
        }
        if sftp.host_keys.is_empty() {
            login.place_of("host_keys").warn(
                "there are none, so no login is tried; the first connection shows the line to add",
            );
        }
        Ok(sftp)
    }
}

/// A URL's user, address and path.
fn take_apart(text: &str) -> std::result::Result<(String, String, String), &'static str> {
    let url = url::Url::parse(text).ok().filter(|url| url.scheme() == "sftp").ok_or(URL_FORM)?;
    if url.password().is_some() {
        return Err("must hold no password; give it as password, in the sftp table");
    }
    if url.query().or(url.fragment()).is_some() {
        return Err("must have any ? written as %3F, and any # as %23");
    }
    let decode = |text: &str| {
        let text = percent_decode_str(text).decode_utf8().ok().map(String::from);
        text.filter(|text| !text.contains(char::is_control)).ok_or(URL_FORM)
    };
    let (user, path) = (decode(url.username())?, decode(url.path())?);
    let host = url.host_str().filter(|_| !user.is_empty() && url.port() != Some(0));
    let address = format!("{}:{}", host.ok_or(URL_FORM)?, url.port().unwrap_or(22));
    let path = match (&*path, path.trim_end_matches('/')) {
        ("", _) | (_, "/~") => ".",
        (_, "") => "/",
        (_, path) => path.strip_prefix("/~/").unwrap_or(path),
    };
    Ok((user, address, path.into()))
}

fn private_key(value: &Value) -> Result<Secret> {
    let is_putty = |text: &str| text.trim_start().starts_with("PuTTY-User-Key-File-");
    let key = match value.toml.as_str().is_some_and(is_putty) {
        true => Secret::read(value)?,
        false => pem::text(value)?,
    };
    match key.expose().contains("PRIVATE KEY-----") || is_putty(key.expose()) {
        true => Ok(key),
        false => Err(value.place.error("holds no private key; name the file without .pub")),
    }
}

impl HostKey {
    /// Finds the fingerprint or the key among the other words that tools print with it.
    fn read(value: &Value) -> Result<Self> {
        let words = Vec::from_iter(value::text(value)?.split_whitespace());
        let decode = |word: &str| BASE64_STANDARD_NO_PAD.decode(word.trim_end_matches('=')).ok();
        let spell = |hash: &[u8]| format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(hash));
        let by_fingerprint = words.iter().find_map(|word| {
            let (_, hash) =
                word.split_once(':').filter(|it| it.0.eq_ignore_ascii_case("SHA256"))?;
            let hash = decode(hash).filter(|hash| hash.len() == SHA256.output_len())?;
            Some(Self { fingerprint: spell(&hash), algorithm: None })
        });
        let by_key = words.windows(2).find_map(|pair| {
            // A key starts with the length and the name of its algorithm.
            let is_named = |key: &Vec<u8>| {
                key.get(4..).is_some_and(|rest| rest.starts_with(pair[0].as_bytes()))
            };
            let fingerprint = spell(digest(&SHA256, &decode(pair[1]).filter(is_named)?).as_ref());
            Some(Self { fingerprint, algorithm: Some(pair[0].into()) })
        });
        // A marker makes the line mean something else, such as that the key is revoked.
        let is_marked = words.first().is_some_and(|word| word.starts_with('@'));
        by_key.or(by_fingerprint).filter(|_| !is_marked).ok_or_else(|| {
            value.place.error(
                "must be a fingerprint like \"SHA256:...\", as `ssh-keygen -l` prints it, \
                 or a key like \"ssh-ed25519 AAAA...\"",
            )
        })
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Sftp(Sftp { user, address, path, .. }) => {
                let home = if path.starts_with('/') { "" } else { "/~/" };
                write!(f, "sftp://{user}@{address}{home}{}", if path == "." { "" } else { path })
            }
        }
    }
}
