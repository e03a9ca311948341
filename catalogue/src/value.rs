//! Readers for the kinds of value that keys share. None repeats the value that it refuses.

use std::net::{Ipv6Addr, SocketAddr};
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

use crate::Secret;
use crate::error::Result;
use crate::reader::{Place, Value};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_mins(1);
pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);

/// The longest system_id, password or system_type. Many peers take more than SMPP 3.4 allows.
pub(crate) const LONGEST_BIND_FIELD: usize = 64;

pub(crate) fn text<'a>(value: &Value<'a>) -> Result<&'a str> {
    value.toml.as_str().ok_or_else(|| value.place.error("must be text; put it in quotes"))
}

pub(crate) fn boolean(value: &Value) -> Result<bool> {
    value.toml.as_bool().ok_or_else(|| value.place.error("must be true or false, without quotes"))
}

/// Ignores letter case and punctuation, so that "Latin-1" and "UCS_2" are understood.
pub(crate) fn one_of<T: Copy>(value: &Value, choices: &[(&str, T)]) -> Result<T> {
    let word = value.toml.as_str().unwrap_or_default().replace(['-', '_', ' '], "");
    let choice = choices.iter().find(|(name, _)| name.replace('_', "").eq_ignore_ascii_case(&word));
    choice.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
        value.place.error(format!("must be one of {}", names.join(", ")))
    })
}

pub(crate) fn integer(range: RangeInclusive<u32>) -> impl Fn(&Value) -> Result<u32> {
    move |value| {
        let integer = value.toml.as_integer();
        let number = integer.and_then(|n| u32::from_str_radix(n.as_str(), n.radix()).ok());
        number.filter(|number| range.contains(number)).ok_or_else(|| {
            let (least, most) = (range.start(), range.end());
            let quotes = if value.toml.is_str() { ", without quotes" } else { "" };
            value.place.error(format!("must be a whole number from {least} to {most}{quotes}"))
        })
    }
}

pub(crate) fn count(range: RangeInclusive<u32>) -> impl Fn(&Value) -> Result<usize> {
    let integer = integer(range);
    move |value| Ok(integer(value)? as usize)
}

pub(crate) fn duration_up_to(longest: Duration) -> impl Fn(&Value) -> Result<Duration> {
    const SHORTEST: Duration = Duration::from_millis(10);
    move |value| {
        let duration = parsed(value, r#"a duration with its unit, like "30s", "10m" or "48h""#)?;
        let duration = humantime::Duration::into(duration);
        if (SHORTEST..=longest).contains(&duration) {
            return Ok(duration);
        }
        let longest = match longest.as_secs() / HOUR.as_secs() {
            hours @ ..=48 => format!("{hours}h"),
            hours => format!("{}d", hours / 24),
        };
        Err(value.place.error(format!("must be from {SHORTEST:?} to {longest}")))
    }
}

pub(crate) fn size_at_least(least: u64) -> impl Fn(&Value) -> Result<u64> {
    move |value| {
        let ByteSize(size) = parsed(value, r#"a size with its unit, like "512MiB" or "1GiB""#)?;
        if size < least {
            return Err(value.place.error(format!("must be at least {}", ByteSize(least))));
        }
        Ok(size)
    }
}

pub(crate) fn path(value: &Value) -> Result<PathBuf> {
    value.place.may_look_outside()?;
    match text(value)? {
        // "C:\temp" is valid TOML, with a tab in it.
        path if path.is_empty() || path.contains(char::is_control) => {
            Err(value.place.error(r"must be a path, with any \ doubled"))
        }
        path => Ok(value.place.resolve(path)),
    }
}

pub(crate) fn listen_address(value: &Value) -> Result<SocketAddr> {
    parsed(value, r#"an IP address and a port, like "127.0.0.1:2775" or "0.0.0.0:2775""#)
}

/// An address to connect to. The name is looked up at each connection, not here.
pub(crate) fn host_and_port(value: &Value) -> Result<String> {
    let is_host = |host: &str| match host.strip_prefix('[').and_then(|host| host.strip_suffix(']'))
    {
        Some(ip) => ip.parse::<Ipv6Addr>().is_ok(),
        None => !host.is_empty() && is_made_of(host, "-_."),
    };
    match value.toml.as_str().and_then(|address| address.rsplit_once(':')) {
        Some((host, port)) if is_host(host) && port.parse::<NonZeroU16>().is_ok() => {
            Ok(format!("{host}:{port}"))
        }
        _ => Err(value.place.error(r#"must be one host and its port, written "host:port""#)),
    }
}

/// `example` shows the operator a good list.
pub(crate) fn list<'a>(value: &Value<'a>, example: &str) -> Result<Vec<Value<'a>>> {
    value.items().ok_or_else(|| value.place.error(format!("must be a list, like {example}")))
}

pub(crate) fn non_empty_list<'a>(value: &Value<'a>, example: &str) -> Result<Vec<Value<'a>>> {
    let items = list(value, example)?;
    if items.is_empty() {
        return Err(value.place.error(format!("must list at least one, like {example}")));
    }
    Ok(items)
}

pub(crate) fn password(value: &Value) -> Result<Secret> {
    let password = Secret::read(value)?;
    check_bind_field(&value.place, password.expose(), 8)?;
    Ok(password)
}

/// Checks text that travels in a bind, where SMPP 3.4 gives it `standard_len` characters.
pub(crate) fn check_bind_field(place: &Place, text: &str, standard_len: usize) -> Result<()> {
    if text.len() > LONGEST_BIND_FIELD {
        return Err(place.error(format!("must be at most {LONGEST_BIND_FIELD} characters")));
    }
    if text.contains(char::is_control) {
        return Err(place.error(r"holds a control character; remove it, or double any \"));
    }
    if text.len() > standard_len {
        place.warn(format!(
            "longer than the {standard_len} characters of SMPP 3.4; some peers cut or refuse it"
        ));
    }
    if !text.is_ascii() {
        place.warn("holds a character outside ASCII, which peers encode in different ways");
    }
    if text.trim() != text {
        place.warn("starts or ends with a space, which counts as part of it");
    }
    Ok(())
}

/// Whether `text` has only ASCII letters, digits and the given punctuation.
pub(crate) fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// The parser's own error is left out because it may quote the text.
fn parsed<T: std::str::FromStr>(value: &Value, expected: &str) -> Result<T> {
    let parsed = value.toml.as_str().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| value.place.error(format!("must be {expected}")))
}

#[cfg(test)]
mod tests {
    use crate::testing::{CARRIER, load, refusal};

    #[test]
    fn a_value_of_the_wrong_kind_or_size_is_told_what_would_do() {
        for (line, mend) in [
            ("window = 0", "window: must be a whole number from 1 to 65535"),
            ("window = -1", "window: must be a whole number from 1 to 65535"),
            ("window = '10'", "window: must be a whole number from 1 to 65535, without quotes"),
            ("rate = 0", "rate: must be a whole number from 1 to 1000000"),
            ("rate = 0.5", "rate: must be a whole number from 1 to 1000000"),
            ("receipts = 'no'", "receipts: must be true or false, without quotes"),
            ("response_timeout = 60", r#"with its unit, like "30s", "10m" or "48h""#),
            ("response_timeout = '60'", r#"with its unit, like "30s", "10m" or "48h""#),
            ("response_timeout = '0s'", "response_timeout: must be from 10ms to 1h"),
            ("receipt_timeout = '72y'", "receipt_timeout: must be from 10ms to 90d"),
            ("system_type = 1", "system_type: must be text; put it in quotes"),
        ] {
            let refusal = refusal(&format!("{CARRIER}{line}"));
            assert!(refusal.starts_with("smsluice.toml:5: suppliers.carrier."), "{refusal}");
            assert!(refusal.ends_with(mend), "{refusal}");
        }
    }

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        let config = load("node.min_free_disk = '2 GB'\nevents.max_size = '1.5GiB'");
        assert_eq!(config.node.min_free_disk, 2_000_000_000);
        assert_eq!(config.events.max_size, 3 << 29);
        assert!(refusal("events.max_size = '100'").ends_with("must be at least 1.0 MiB"));
    }

    #[test]
    fn an_address_needs_a_host_and_a_port_but_is_not_looked_up() {
        let with = |address| CARRIER.replace("127.0.0.1:2776", address);
        for good in ["smsc.invalid:2775", "[::1]:2775"] {
            assert_eq!(load(&with(good)).catalogue.supplier("carrier").unwrap().address, good);
        }
        for bad in ["smsc", ":2775", "smsc:0", "smsc:70000", "smpp://smsc:2775", "::1", "a:1,b:2"] {
            assert!(refusal(&with(bad)).ends_with(r#"written "host:port""#), "{bad}");
        }
    }

    #[test]
    fn a_backslash_taken_as_an_escape_is_caught() {
        assert!(refusal(r#"node.data_dir = "C:\temp""#).ends_with(r"with any \ doubled"));
        assert!(refusal(r#"customers.acme.password = "a\nb""#).ends_with(r"double any \"));
    }
}
