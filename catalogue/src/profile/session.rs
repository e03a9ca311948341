//! Which form of the protocol a peer speaks.

use toml::de::DeValue;

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::boolean;

const VERSION_3_3: u8 = 0x33;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SessionProfile {
    /// An interface_version. If unset, the bind settles it.
    pub version: Option<u8>,
    pub error_body: bool,
    /// If unset, the version settles it.
    pub short_ids: Option<bool>,
    pub data_sm: bool,
}

impl SessionProfile {
    pub(crate) fn read(table: &Table) -> Result<Self> {
        let profile = Self {
            version: table.optional("version", version)?,
            error_body: table.optional("error_body", boolean)?.unwrap_or(false),
            short_ids: table.optional("short_ids", boolean)?,
            data_sm: table.optional("data_sm", boolean)?.unwrap_or(false),
        };
        if profile.data_sm && profile.is_3_3() {
            let mend = "SMPP 3.3 has no data_sm; remove this key or the version";
            return Err(table.place_of("data_sm").error(mend));
        }
        if profile.short_ids.is_some() && table.place.dotted_key().starts_with("suppliers.") {
            table.place_of("short_ids").warn("has no effect, since a supplier makes its own ids");
        }
        Ok(profile)
    }

    pub(crate) fn is_3_3(&self) -> bool {
        self.version == Some(VERSION_3_3)
    }
}

fn version(value: &Value) -> Result<u8> {
    let mend = match value.toml.as_str() {
        Some("3.3") => return Ok(VERSION_3_3),
        Some("3.4") => return Ok(0x34),
        Some("5.0" | "5") => return Ok(0x50),
        _ if matches!(value.toml, DeValue::Float(_) | DeValue::Integer(_)) => ", in quotes",
        _ => "",
    };
    Err(value.place.error(format!(r#"must be "3.3", "3.4" or "5.0"{mend}"#)))
}

#[cfg(test)]
mod tests {
    use crate::testing::{CARRIER, load, refusal};

    #[test]
    fn a_version_is_read_as_its_interface_version() {
        for (written, version) in [("3.3", 0x33), ("3.4", 0x34), ("5.0", 0x50)] {
            let config = load(&format!("{CARRIER}profile.version = '{written}'"));
            let carrier = config.catalogue.supplier("carrier").unwrap();
            assert_eq!(carrier.profile.session.version, Some(version));
        }
    }

    #[test]
    fn an_unknown_version_or_one_without_data_sm_is_told_what_would_do() {
        let refusal = |keys| refusal(&format!("{CARRIER}profile = {{ {keys} }}"));
        assert!(refusal("version = '4'").ends_with(r#"must be "3.3", "3.4" or "5.0""#));
        assert!(refusal("version = 3.4").ends_with("in quotes"));
        assert!(refusal("version = '3.3', data_sm = true").contains("3.3 has no data_sm"));
    }
}
