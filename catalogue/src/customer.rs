//! An account that sends through us.

use std::time::Duration;

use crate::error::Result;
use crate::prefix;
use crate::reader::{Table, Value};
use crate::value::{self, DAY, HOUR, count, duration_up_to, integer};
use crate::{Password, Profile};

#[derive(Clone, Debug, PartialEq)]
pub struct Customer {
    /// Also its system_id.
    pub name: String,
    pub password: Password,
    /// Each opens the HTTP API.
    pub tokens: Vec<crate::TokenHash>,
    pub access: crate::Access,
    /// Long messages that may lack parts at one time, on all nodes together.
    pub max_open_groups: u32,
    /// Messages that may wait in suppliers' queues.
    pub max_backlog: u32,
    pub credit: crate::Credit,
    /// The destinations whose MOs it gets, normalised: each is a number, or a prefix and `*`.
    pub numbers: Vec<String>,
    pub max_binds: usize,
    /// Parts per second over all of its binds. `None` is unlimited.
    pub rate: Option<u32>,
    /// How many deliver_sm may be in flight on one bind.
    pub window: usize,
    /// How many receipts and MOs may be sent but not yet recorded as acknowledged, which is the
    /// most that a crash can repeat.
    pub max_unconfirmed: usize,
    /// The default and the cap for its messages' validity.
    pub validity: Duration,
    /// How long receipts and MOs wait for it.
    pub retention: Duration,
    pub webhook: crate::Webhook,
    pub tlv_names: crate::TlvNames,
    pub rates: crate::rates::Rates,
    pub profile: Profile,
}

impl Customer {
    /// Compares the whole password, in a time that tells nothing of its content or length.
    pub fn accepts(&self, password: &[u8]) -> bool {
        self.password.accepts(password)
    }

    pub(crate) fn read(name: &str, table: &Table) -> Result<Self> {
        if name.is_empty() {
            return Err(table.place.error("needs a name, which is its system_id"));
        }
        value::check_bind_field(&table.place, name, 15)?;
        Ok(Self {
            name: name.to_owned(),
            password: table.required("password", r#""...""#, Password::read)?,
            tokens: table.optional("tokens", crate::TokenHash::read_all)?.unwrap_or_default(),
            access: crate::Access::read(table)?,
            max_open_groups: table
                .optional("max_open_groups", integer(1..=100_000_000))?
                .unwrap_or(100_000),
            max_backlog: table
                .optional("max_backlog", integer(1..=4_000_000_000))?
                .unwrap_or(50_000_000),
            credit: crate::Credit::read(table)?,
            numbers: table.optional("numbers", numbers)?.unwrap_or_default(),
            max_binds: table.optional("max_binds", count(1..=65_535))?.unwrap_or(64),
            rate: table.optional("rate", integer(1..=1_000_000))?,
            window: table.optional("window", count(1..=65_535))?.unwrap_or(64),
            max_unconfirmed: table
                .optional("max_unconfirmed", count(1..=1_000_000))?
                .unwrap_or(4096),
            validity: table.optional("validity", duration_up_to(90 * DAY))?.unwrap_or(48 * HOUR),
            retention: table.optional("retention", duration_up_to(90 * DAY))?.unwrap_or(7 * DAY),
            webhook: crate::Webhook::read(table)?,
            tlv_names: table.optional("tlv_names", crate::TlvNames::read)?.unwrap_or_default(),
            rates: crate::rates::Rates::read(table)?,
            profile: Profile::read(table)?,
        })
    }
}

fn numbers(value: &Value) -> Result<Vec<String>> {
    value::list(value, r#"["70123", "+4477009*"]"#)?.iter().map(number).collect()
}

fn number(value: &Value) -> Result<String> {
    let number = prefix::typed(value).and_then(prefix::Pattern::number).map(|it| it.to_string());
    number.ok_or_else(|| {
        value
            .place
            .error(r#"must be digits with no spaces, like "70123", or end in *, like "+4477009*""#)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{load, refusal, warnings};

    const ACME: &str = "[customers.acme]\npassword = 's3cret'\n";

    fn acme(more: &str) -> Customer {
        Customer::clone(load(&format!("{ACME}{more}")).catalogue.customer("acme").unwrap())
    }

    #[test]
    fn a_password_is_all_that_a_customer_needs() {
        let expected = Customer {
            rates: Default::default(),
            profile: Profile::default(),
            name: "acme".into(),
            password: Password::Clear(crate::Secret::new("s3cret")),
            tokens: Vec::new(),
            access: crate::Access::default(),
            max_open_groups: 100_000,
            max_backlog: 50_000_000,
            credit: crate::Credit::default(),
            numbers: Vec::new(),
            max_binds: 64,
            rate: None,
            window: 64,
            max_unconfirmed: 4096,
            tlv_names: crate::TlvNames::default(),
            validity: 48 * HOUR,
            retention: 7 * DAY,
            webhook: crate::Webhook::default(),
        };
        assert_eq!(acme(""), expected);
    }

    #[test]
    fn only_the_whole_password_is_accepted() {
        let acme = acme("");
        assert!(acme.accepts(b"s3cret"));
        for wrong in [&b""[..], b"s3cre", b"s3cret\0", b"s3crets", b"S3cret", &[b's'; 200]] {
            assert!(!acme.accepts(wrong));
        }
    }

    #[test]
    fn an_empty_password_is_refused() {
        assert!(refusal("customers.acme.password = ''").contains("would let anyone send"));
    }

    #[test]
    fn numbers_are_normalised_however_they_are_typed() {
        let acme =
            acme("numbers = [70123, '+447700900123', '00447700900124', '004477*', '00123', '*']");
        assert_eq!(acme.numbers, ["70123", "447700900123", "447700900124", "4477*", "00123", "*"]);
    }

    #[test]
    fn a_number_that_could_never_match_is_refused() {
        for number in ["''", "'44 7700'", "'44*7'", "'+*'", "-5", "4.4"] {
            assert!(refusal(&format!("{ACME}numbers = [{number}]")).contains("must be digits"));
        }
    }

    #[test]
    fn credentials_longer_than_smpp_allows_earn_warnings() {
        let warnings = warnings("[customers.sixteen-letters-]\npassword = '123456789'");
        let expected = [
            "smsluice.toml:1: customers.sixteen-letters-: longer than the 15 characters",
            "smsluice.toml:2: customers.sixteen-letters-.password: longer than the 8 characters",
        ];
        assert!(expected.iter().all(|start| warnings.contains(start)), "{warnings}");
    }
}
