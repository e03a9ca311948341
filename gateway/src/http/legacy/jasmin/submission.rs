//! From the arguments of a send to a message.

use axum::body::Bytes;
use catalogue::{Customer, TlvNames};
use proto::records::callback::Style;
use proto::records::{Callback, Handle};
use serde_json::Value;
use smpp::{Sm, Tlv};
use sms::Alphabet;
use stream::Timestamp;

use super::callback::{RECEIPT, SUBMIT_RESULT};
use super::{Reply, bad, echo, invalid, mandatory};
use crate::http::Submission;
use crate::http::legacy::params::{Params, number};
use crate::http::legacy::{self, is_digits, minutes_from, tlvs};

const ARGUMENTS: [&str; 16] = [
    "username",
    "password",
    "to",
    "from",
    "content",
    "hex-content",
    "coding",
    "priority",
    "validity-period",
    "sdt",
    "dlr",
    "dlr-url",
    "dlr-level",
    "dlr-method",
    "tags",
    "custom_tlvs",
];

pub fn read(params: &Params, customer: &Customer, now: Timestamp) -> Result<Submission, Reply> {
    if let Some(name) = params.names().find(|name| !ARGUMENTS.contains(name)) {
        return Err(bad(&format!("Argument [{}] is unknown.", echo(name.as_bytes(), params))));
    }
    mandatory(params, "to")?;
    let destination = argument(params, "to", |to| {
        let digits = to.strip_prefix(b"+").or(to.strip_prefix(b" ")).unwrap_or(to);
        legacy::address(to).filter(|_| is_digits(digits))
    })?;
    // They choose nothing here, but a client's mistake should show as it would have.
    argument(params, "tags", |tags| {
        tags.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-,".contains(byte)).then_some(())
    })?;
    let (data_coding, short_message) = content(params)?;
    let sm = Sm {
        source: argument(params, "from", legacy::address)?.unwrap_or_default(),
        destination: destination.unwrap_or_default(),
        priority_flag: argument(params, "priority", |it| number(it).ok().filter(|it| *it <= 3))?
            .unwrap_or(0),
        schedule_delivery_time: params.get("sdt").cloned().unwrap_or_default(),
        data_coding,
        short_message,
        tlvs: argument(params, "custom_tlvs", |it| custom_tlvs(it, &customer.tlv_names))?
            .unwrap_or_default(),
        ..Sm::default()
    };
    let minutes = argument(params, "validity-period", |it| number(it).ok())?;
    let (valid_until, callback) = (minutes_from(now, minutes), callback(params, customer)?);
    Ok(Submission { sm, scheduled_at: None, valid_until, callback })
}

fn argument<T>(
    params: &Params,
    name: &str,
    read: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<Option<T>, Reply> {
    params.get(name).map(|value| read(value).ok_or_else(|| invalid(params, name))).transpose()
}

/// No answer repeats the content, which may be a one-time code.
fn content(params: &Params) -> Result<(u8, Bytes), Reply> {
    let coding = |value: &[u8]| number(value).ok().filter(|it| matches!(it, 0..=10 | 13 | 14));
    let coding = argument(params, "coding", coding)?.unwrap_or(0);
    let body = match (params.get("content"), params.get("hex-content")) {
        (None, None) => return Err(bad("content or hex-content not present.")),
        (Some(_), Some(_)) => {
            return Err(bad("content and hex-content cannot be used both in same request."));
        }
        (Some(text), None) if coding == 0 => {
            let text = str::from_utf8(text).map_err(|_| bad("The content is not UTF-8."))?;
            let (alphabet, body) = sms::text::encode(text);
            return Ok((alphabet.data_coding(), body.into()));
        }
        (Some(bytes), None) => bytes.clone(),
        (None, Some(digits)) => hex::decode(digits)
            .map_err(|_| bad("The hex-content is not pairs of hex digits."))?
            .into(),
    };
    if Alphabet::of(coding) == Alphabet::Ucs2 && !body.len().is_multiple_of(2) {
        return Err(bad("With coding 8, the content must be UTF-16BE."));
    }
    Ok((coding, body))
}

fn custom_tlvs(json: &[u8], names: &TlvNames) -> Option<Vec<Tlv>> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        // A number too large for this has lost digits.
        _ => value.as_u64().map(|number| number.to_string()),
    };
    let tlv = |key: &str, value| tlvs::write(names.find(key)?, text(value)?.as_bytes());
    if json.trim_ascii().is_empty() {
        return Some(Vec::new());
    }
    let json: Value = serde_json::from_slice(json).ok()?;
    if let Some(object) = json.as_object() {
        return object.iter().map(|(key, value)| tlv(key, value)).collect();
    }
    let entries = json.as_array()?.iter().map(|entry| match entry.as_array().map(|it| &it[..]) {
        Some([tag, _length, Value::String(kind), value]) => {
            tlv(&format!("{}:{kind}", text(tag)?), value)
        }
        Some([tag, _, Value::Null, value] | [tag, value]) => tlv(&text(tag)?, value),
        _ => tlv(&text(entry.get("tag")?)?, entry.get("value")?),
    });
    entries.collect()
}

fn callback(params: &Params, customer: &Customer) -> Result<Callback, Reply> {
    argument(params, "dlr", |word| matches!(word, b"yes" | b"no").then_some(()))?;
    let url = argument(params, "dlr-url", |url| legacy::url(url, customer))?;
    let level =
        argument(params, "dlr-level", |it| number(it).ok().filter(|it| matches!(it, 1..=3)))?;
    let is_get = argument(params, "dlr-method", |word| match &word.to_ascii_uppercase()[..] {
        b"GET" => Some(true),
        b"POST" => Some(false),
        _ => None,
    })?;
    Ok(Callback {
        style: Style::Jasmin.into(),
        // Jasmin calls nobody without a URL, whatever `dlr` says.
        mask: url.as_ref().map(|_| level.unwrap_or(SUBMIT_RESULT)),
        url: url.unwrap_or_default(),
        is_get,
        ..Callback::default()
    })
}

/// The registered_delivery that brings the callbacks of a level.
pub fn receipts(level: u32) -> u32 {
    const ANY_OUTCOME: u32 = 1;
    const FAILURE: u32 = 2;
    match level {
        0 => 0,
        SUBMIT_RESULT => Handle::SENT_NOTICE | FAILURE,
        RECEIPT => Handle::SUPPLIER_ID | ANY_OUTCOME,
        _ => Handle::SENT_NOTICE | Handle::SUPPLIER_ID | ANY_OUTCOME,
    }
}
