//! An account of ours at an SMSC or hub.

use std::time::Duration;

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::{self, DAY, HOUR, SECOND, boolean, count, duration_up_to, integer};
use crate::{Profile, Secret};

#[derive(Clone, Debug, PartialEq)]
pub struct Supplier {
    /// Safe to use in a Kafka topic's name.
    pub name: String,
    /// `host:port`, not yet looked up.
    pub address: String,
    pub dial: crate::Dial,
    pub system_id: String,
    pub password: Secret,
    pub system_type: String,
    /// Binds that submit: transceivers, or transmitters if there are `receiver_binds`.
    pub binds: usize,
    pub receiver_binds: usize,
    /// How many submit_sm may be in flight on one bind.
    pub window: usize,
    /// Parts per second over the whole link. `None` is unlimited.
    pub rate: Option<u32>,
    /// Whether it gives receipts. If not, SENT is final.
    pub receipts: bool,
    pub receipt_timeout: Duration,
    pub response_timeout: Duration,
    pub enquire_link_interval: Duration,
    pub on_unanswered: OnUnanswered,
    /// How many parts may be sent but not yet recorded, which is the most that a crash can repeat.
    pub max_unconfirmed: usize,
    pub rates: crate::rates::Rates,
    pub profile: Profile,
}

/// What to do with a message that the supplier may or may not have taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnUnanswered {
    #[default]
    Resend,
    /// It ends as unknown.
    NeverRepeat,
}

impl Supplier {
    pub(crate) fn read(name: &str, table: &Table) -> Result<Self> {
        if !(1..=64).contains(&name.len()) || !value::is_made_of(name, "-_") {
            return Err(table.place.error(
                "the name becomes part of a topic's name, so use 1 to 64 letters, digits, - or _",
            ));
        }
        let binds = table.optional("binds", count(1..=256))?.unwrap_or(1);
        let window = table.optional("window", count(1..=65_535))?.unwrap_or(10);
        let duration = |key, longest| table.optional(key, duration_up_to(longest));
        let on_unanswered = table.optional("on_unanswered", on_unanswered)?.unwrap_or_default();
        // What a crash would repeat, it ends as unknown instead, which costs more.
        let windows = if on_unanswered == OnUnanswered::Resend { 16 } else { 2 };
        let supplier = Self {
            name: name.to_owned(),
            address: table.required("address", r#""host:port""#, value::host_and_port)?,
            dial: crate::Dial::read(table)?,
            system_id: table.required("system_id", r#""...""#, bind_field(15))?,
            password: table.required("password", r#""...""#, value::password)?,
            system_type: table.optional("system_type", bind_field(12))?.unwrap_or_default(),
            binds,
            receiver_binds: table.optional("receiver_binds", count(0..=256))?.unwrap_or(0),
            window,
            rate: table.optional("rate", integer(1..=1_000_000))?,
            receipts: table.optional("receipts", boolean)?.unwrap_or(true),
            receipt_timeout: duration("receipt_timeout", 90 * DAY)?.unwrap_or(72 * HOUR),
            response_timeout: duration("response_timeout", HOUR)?.unwrap_or(60 * SECOND),
            enquire_link_interval: duration("enquire_link_interval", HOUR)?.unwrap_or(30 * SECOND),
            on_unanswered,
            max_unconfirmed: table
                .optional("max_unconfirmed", count(1..=1_000_000))?
                .unwrap_or(windows * binds * window),
            rates: crate::rates::Rates::read(table)?,
            profile: Profile::read(table)?,
        };
        if supplier.profile.session.is_3_3() && supplier.receiver_binds == 0 {
            let mend = "SMPP 3.3 has no transceiver bind; if it is refused, set this to 1";
            table.place_of("receiver_binds").warn(mend);
        }
        Ok(supplier)
    }
}

fn on_unanswered(value: &Value) -> Result<OnUnanswered> {
    match value::text(value)?.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
        "resend" => Ok(OnUnanswered::Resend),
        "never_repeat" => Ok(OnUnanswered::NeverRepeat),
        _ => Err(value.place.error(r#"must be "resend" or "never_repeat""#)),
    }
}

fn bind_field(standard_len: usize) -> impl Fn(&Value) -> Result<String> {
    move |value| {
        let text = value::text(value)?;
        value::check_bind_field(&value.place, text, standard_len)?;
        Ok(text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, load, refusal};

    fn carrier(more: &str) -> Supplier {
        Supplier::clone(load(&format!("{CARRIER}{more}")).catalogue.supplier("carrier").unwrap())
    }

    #[test]
    fn an_address_and_credentials_give_one_cautious_bind() {
        let expected = Supplier {
            rates: Default::default(),
            profile: Profile::default(),
            name: "carrier".into(),
            address: "127.0.0.1:2776".into(),
            dial: crate::Dial::default(),
            system_id: "sluice".into(),
            password: Secret::new("pw"),
            system_type: String::new(),
            binds: 1,
            receiver_binds: 0,
            window: 10,
            rate: None,
            receipts: true,
            receipt_timeout: 72 * HOUR,
            response_timeout: 60 * SECOND,
            enquire_link_interval: 30 * SECOND,
            on_unanswered: OnUnanswered::Resend,
            max_unconfirmed: 160,
        };
        assert_eq!(carrier(""), expected);
    }

    #[test]
    fn max_unconfirmed_follows_the_windows_unless_it_is_set() {
        assert_eq!(carrier("binds = 2\nwindow = 64").max_unconfirmed, 2048);
        assert_eq!(carrier("binds = 2\nmax_unconfirmed = 1").max_unconfirmed, 1);
        assert_eq!(carrier("on_unanswered = 'Never repeat'").max_unconfirmed, 20);
    }

    #[test]
    fn a_name_must_suit_a_topic_name() {
        for name in ["'a.b'", "'a b'", "''", "'télé'"] {
            assert!(
                refusal(&CARRIER.replace("carrier", name)).ends_with("letters, digits, - or _")
            );
        }
    }
}
