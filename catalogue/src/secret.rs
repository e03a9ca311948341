//! Passwords and keys: where they come from, and keeping them out of sight.

use std::env::{self, VarError};
use std::{fmt, fs};

use toml::de::DeValue;

use crate::error::Result;
use crate::item::Item;
use crate::reader::Value;
use crate::value;

/// Text that must reach no log or message. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(secret: impl Into<String>) -> Self {
        Self(secret.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn read(value: &Value) -> Result<Self> {
        Self::resolve(value).inspect(|secret| value.place.stand_in(Item::hidden(secret)))
    }

    fn resolve(value: &Value) -> Result<Self> {
        match (value.toml, value.entries().as_deref()) {
            (DeValue::String(secret), _) => Ok(Self::new(secret.as_ref())),
            (_, Some([("env", name)])) => Self::from_environment(name),
            (_, Some([("file", path)])) => Self::from_file(path),
            (DeValue::Table(_) | DeValue::Array(_), _) => {
                Err(value.place.error(r#"must be "text", { env = "NAME" } or { file = "PATH" }"#))
            }
            _ => Err(value.place.error("must be text; put it in quotes, even if it is all digits")),
        }
    }

    fn from_environment(value: &Value) -> Result<Self> {
        value.place.may_look_outside()?;
        let name = value::text(value)?;
        env::var(name).map(Self).map_err(|error| {
            // The error's own text would quote the variable's value.
            let fault = match error {
                VarError::NotPresent => "is not set; set it where smsluice starts",
                VarError::NotUnicode(_) => "is not UTF-8 text; set it anew",
            };
            value.place.error(format!("the environment variable {name} {fault}"))
        })
    }

    fn from_file(value: &Value) -> Result<Self> {
        let path = value::path(value)?;
        match fs::read_to_string(&path) {
            Ok(secret) => Ok(Self::new(secret.trim_end_matches(['\r', '\n']))),
            Err(error) => {
                Err(value.place.error(format!("cannot read {}: {error}", path.display())))
            }
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(hidden)")
    }
}

#[cfg(test)]
mod tests {
    use crate::Config;
    use crate::testing::{load, refusal};

    fn acme(password: &str) -> String {
        format!("[customers.acme]\npassword = {password}\n")
    }

    #[test]
    fn a_secret_can_come_from_the_environment() {
        let config = load(&acme("{ env = 'CARGO_PKG_NAME' }"));
        assert_eq!(config.catalogue.customer("acme").unwrap().password.clear(), Some("catalogue"));
        assert!(refusal(&acme("{ env = 'NO_SUCH_NAME' }")).contains("NO_SUCH_NAME is not set"));
    }

    #[test]
    fn a_secret_can_come_from_a_file_beside_the_configuration() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("acme.txt"), "s3cret\r\n").unwrap();
        let config = Config::parse(&acme("{ file = 'acme.txt' }"), folder.path().join("a.toml"));
        assert!(config.unwrap().catalogue.customer("acme").unwrap().accepts(b"s3cret"));
        assert!(refusal(&acme("{ file = 'absent.txt' }")).contains("cannot read absent.txt"));
    }

    #[test]
    fn a_password_typed_as_a_number_is_told_to_take_quotes() {
        for password in ["123456", "012345", "1e5"] {
            let refusal = refusal(&acme(password));
            assert!(refusal.contains("password: ") && refusal.contains("quotes"), "{refusal}");
        }
    }

    #[test]
    fn no_refusal_shows_a_secret() {
        for text in [
            acme("424242"),
            acme("x424242"),
            acme("0424242"),
            acme("'424242"),
            acme("'424242' '424242'"),
            acme(r#""424242\q""#),
            acme("['424242']"),
            acme("{ 424242 = '424242' }"),
            acme("\n424242=="),
            acme(&format!("'{}'", "424242".repeat(20))),
            acme("'424242'\npassword = '424242'"),
            acme("'424242'\npasword = '424242'"),
            "[kafka]\nbrokers = ['k:1']\ncluster_key = '424242'".to_owned(),
            "[kafka]\nbrokers = ['user:424242@k:1']".to_owned(),
        ] {
            let error = Config::parse(&text, "smsluice.toml").unwrap_err();
            assert!(!format!("{error} {error:?}").contains("424242"), "{error}");
        }
    }

    #[test]
    fn debug_output_and_warnings_hide_secrets() {
        let config = load(&acme("'424242 is long'"));
        assert!(config.warnings.iter().any(|warning| warning.key == "customers.acme.password"));
        assert!(!format!("{config:?}").contains("424242"));
    }
}
