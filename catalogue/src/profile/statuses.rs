//! What a peer's statuses mean, and which of ours it takes to mean "try later".

use std::collections::BTreeMap;

use smpp::Status;

use crate::error::Result;
use crate::reader::{Table, Value};
use crate::value::{integer, list};

/// What to do about a part that a supplier refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    /// Send it again soon, and slow the whole link.
    SlowDown,
    /// Send it again later.
    Retry,
    /// Give the message to its next supplier.
    Reroute,
    Fail,
}

const LISTS: [(&str, Reaction); 4] = [
    ("slow_down_on", Reaction::SlowDown),
    ("retry_on", Reaction::Retry),
    ("reroute_on", Reaction::Reroute),
    ("fail_on", Reaction::Fail),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatusProfile {
    /// Where it departs from the common reading.
    listed: BTreeMap<Status, Reaction>,
    /// Our answer to what cannot be stored now. If unset, each side has its own.
    pub try_later: Option<Status>,
}

impl StatusProfile {
    pub(crate) fn read(table: &Table) -> Result<Self> {
        let mut listed = BTreeMap::new();
        for (key, reaction) in LISTS {
            let Some(value) = table.get(key) else { continue };
            if table.place.dotted_key().starts_with("customers.") {
                value.place.warn("has no effect, since all that a customer refuses is sent again");
            }
            for item in list(value, r#"[0x400, "ESME_RSUBMITFAIL"]"#)? {
                let status = status(&item)?;
                let earlier = listed.insert(status, reaction).filter(|it| *it != reaction);
                if let Some((other, _)) = LISTS.iter().find(|(_, it)| Some(*it) == earlier) {
                    let mend = format!("{status} is also in {other}; keep it in one of the two");
                    return Err(item.place.error(mend));
                }
            }
        }
        Ok(Self { listed, try_later: table.optional("try_later_status", status)? })
    }

    pub fn reaction(&self, status: Status) -> Reaction {
        self.listed.get(&status).copied().unwrap_or(match status {
            Status::THROTTLED => Reaction::SlowDown,
            _ if status.is_temporary() => Reaction::Retry,
            // These speak of our account at this supplier, so another may well take the message.
            Status::INVALID_SOURCE
            | Status::INVALID_SERVICE_TYPE
            | Status::SUBMIT_FAILED
            | Status::INVALID_DATA_CODING => Reaction::Reroute,
            _ => Reaction::Fail,
        })
    }

    /// Whether the status finds fault with the message, and so says nothing of the peer's health.
    pub fn blames_message(&self, status: Status) -> bool {
        let is_vague = status.name().is_none()
            || matches!(status, Status::SUBMIT_FAILED | Status::UNKNOWN_ERROR);
        match self.reaction(status) {
            Reaction::SlowDown | Reaction::Retry => false,
            Reaction::Fail if self.listed.contains_key(&status) => true,
            Reaction::Reroute | Reaction::Fail => !is_vague,
        }
    }
}

fn status(value: &Value) -> Result<Status> {
    let status = match value.toml.as_str() {
        Some(text) => parse(&text.trim().to_uppercase().replace('-', "_")),
        None => integer(0..=u32::MAX)(value).ok().map(Status),
    };
    match status {
        Some(Status::OK) => Err(value.place.error("status 0 means success; name a refusal")),
        Some(status) => Ok(status),
        None => Err(value.place.error(
            r#"must be a status, by its number or its name, like 0x58 or "ESME_RTHROTTLED""#,
        )),
    }
}

fn parse(text: &str) -> Option<Status> {
    if let Some(digits) = text.strip_prefix("0X") {
        return u32::from_str_radix(digits, 16).ok().map(Status);
    }
    // Vendors' statuses, which have no names, start here.
    let mut standard = (0..0x400).map(Status);
    standard.find(|it| it.name().is_some_and(|name| name == text || name[5..] == *text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, load, refusal, warnings};

    fn profile(keys: &str) -> StatusProfile {
        let config = load(&format!("{CARRIER}profile = {{ {keys} }}"));
        config.catalogue.supplier("carrier").unwrap().profile.statuses.clone()
    }

    #[test]
    fn a_listed_status_overrides_the_common_reading_and_an_unmapped_one_fails() {
        let listed = profile(
            "slow_down_on = ['esme-rmsgqful'], retry_on = [0x22], reroute_on = ['0x400'], \
             fail_on = ['RSUBMITFAIL']",
        );
        for (status, by_default, as_listed) in [
            (0x58, Reaction::SlowDown, Reaction::SlowDown),
            (0x14, Reaction::Retry, Reaction::SlowDown),
            (0x22, Reaction::Fail, Reaction::Retry),
            (0x400, Reaction::Fail, Reaction::Reroute),
            (0x45, Reaction::Reroute, Reaction::Fail),
            (u32::MAX, Reaction::Fail, Reaction::Fail),
        ] {
            assert_eq!(profile("").reaction(Status(status)), by_default);
            assert_eq!(listed.reaction(Status(status)), as_listed);
        }
    }

    #[test]
    fn a_bad_status_is_told_what_would_do() {
        for (keys, mend) in [
            ("retry_on = 0x14", r#"must be a list, like [0x400, "ESME_RSUBMITFAIL"]"#),
            ("retry_on = ['busy']", r#"like 0x58 or "ESME_RTHROTTLED""#),
            ("retry_on = [-1]", r#"like 0x58 or "ESME_RTHROTTLED""#),
            ("try_later_status = 0", "status 0 means success; name a refusal"),
            ("retry_on = [1024], fail_on = [0x400]", "also in retry_on; keep it in one of the two"),
        ] {
            let refusal = refusal(&format!("{CARRIER}profile = {{ {keys} }}"));
            assert!(refusal.ends_with(mend), "{refusal}");
        }
        let customer = "[customers.acme]\npassword = 'pw'\nprofile.fail_on = [0x65]";
        assert!(warnings(customer).contains("fail_on: has no effect"));
    }
}
