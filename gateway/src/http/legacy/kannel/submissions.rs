//! From the parameters of a sendsms to a message for each recipient.

use axum::body::Bytes;
use catalogue::{Customer, TlvNames};
use proto::records::callback::Style;
use proto::records::{Callback, Handle};
use smpp::{Address, Sm, Tlv};
use stream::Timestamp;

use super::{DENIED, Reply, TOO_LARGE, bad, content, event, misformed};
use crate::http::Submission;
use crate::http::legacy::params::{self, Params};
use crate::http::legacy::{self, is_digits, minutes_from, tlvs};

pub const BAD_SENDER: Reply = bad("Sender misformed or not allowed, rejected");

const MOST_RECIPIENTS: usize = 10_000;
/// Of text and URL, over all recipients.
const MOST_BYTES: usize = 4 << 20;
/// About what a stored part takes besides those.
const RECORD_BYTES: usize = 128;
/// Of the URLs of a message's parts, which all travel in its record.
const MOST_URL_BYTES: usize = 64 << 10;
const LONGEST_ACCOUNT: usize = 64;
/// What SMPP has room for.
const LONGEST_SERVICE_TYPE: usize = 5;
/// Its "unknown" event, the highest that any version has.
const HIGHEST_MASK: u32 = 66;
const REPLY_PATH: u8 = 0x80;

pub fn read(
    params: &Params,
    customer: &Customer,
    now: Timestamp,
) -> Result<Vec<Submission>, Reply> {
    let recipients = recipients(params)?;
    let content = content::read(params)?;
    let callback = callback(params, customer)?;
    if callback.url.len() * content.concat.map_or(1, |it| it.total.into()) > MOST_URL_BYTES {
        return Err(misformed!("DLR-URL"));
    }
    let has_reply_path = number(params, "rpi", 2u8, misformed!("RPI"))? > Some(0);
    let sm = Sm {
        source: legacy::address(params.get("from").map_or(b"", |it| it)).ok_or(BAD_SENDER)?,
        service_type: service_type(params)?,
        esm_class: if content.has_header { Sm::UDHI } else { 0 }
            | if has_reply_path { REPLY_PATH } else { 0 },
        protocol_id: number(params, "pid", u8::MAX, misformed!("PID"))?.unwrap_or(0),
        priority_flag: number(params, "priority", 3, misformed!("Priority"))?.unwrap_or(0),
        data_coding: content.data_coding,
        short_message: content.user_data,
        tlvs: meta_data(params, &customer.tlv_names).ok_or(misformed!("Meta-Data"))?,
        ..Sm::default()
    };
    if recipients.len() * bytes_of(&sm, &callback) > MOST_BYTES {
        return Err(TOO_LARGE);
    }
    let time = |name, wrong| number(params, name, u32::MAX, wrong).map(|it| minutes_from(now, it));
    let submission = Submission {
        sm,
        scheduled_at: time("deferred", misformed!("Deferred"))?,
        valid_until: time("validity", misformed!("Validity"))?,
        callback,
    };
    let to = |destination| {
        let mut submission = submission.clone();
        submission.sm.destination = destination;
        submission
    };
    Ok(recipients.into_iter().map(to).collect())
}

/// About what they take while they are stored, which can be a hundred times their request.
pub fn room_for(submissions: &[Submission]) -> usize {
    submissions.iter().map(|it| RECORD_BYTES + bytes_of(&it.sm, &it.callback)).sum()
}

fn bytes_of(sm: &Sm, callback: &Callback) -> usize {
    let tlv_bytes: usize = sm.tlvs.iter().map(|tlv| size_of::<Tlv>() + tlv.value.len()).sum();
    sm.short_message.len() + callback.url.len() + tlv_bytes
}

/// Kannel itself writes -1 for a number that is not set.
pub fn number<T: std::str::FromStr + Ord>(
    params: &Params,
    name: &str,
    highest: T,
    wrong: Reply,
) -> Result<Option<T>, Reply> {
    let Some(value) = params.filled(name).filter(|value| *value != "-1") else { return Ok(None) };
    params::number(value).ok().filter(|number| *number <= highest).map(Some).ok_or(wrong)
}

/// Each once, in the order given.
fn recipients(params: &Params) -> Result<Vec<Address>, Reply> {
    let list = params.get("to").ok_or(bad("Missing receiver number, rejected"))?;
    let (mut recipients, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for typed in list.split(u8::is_ascii_whitespace).filter(|typed| !typed.is_empty()) {
        let number = Vec::from_iter(typed.iter().copied().filter(|byte| *byte != b'-'));
        let is_number = is_digits(number.strip_prefix(b"+").unwrap_or(&number));
        let address = legacy::address(&number).filter(|_| is_number).ok_or(DENIED)?;
        if seen.insert(address.text.clone()) {
            recipients.push(address);
        }
        if recipients.len() > MOST_RECIPIENTS {
            return Err(TOO_LARGE);
        }
    }
    match recipients.is_empty() {
        true => Err(bad("Empty receiver number not allowed, rejected")),
        false => Ok(recipients),
    }
}

fn service_type(params: &Params) -> Result<Bytes, Reply> {
    let binfo = params.get("binfo").cloned().unwrap_or_default();
    let is_printable = binfo.iter().all(|byte| matches!(byte, b' '..=b'~'));
    (is_printable && binfo.len() <= LONGEST_SERVICE_TYPE)
        .then_some(binfo)
        .ok_or(misformed!("BInfo"))
}

/// Reads `?smpp?name=value&name=value`.
fn meta_data(params: &Params, names: &TlvNames) -> Option<Vec<Tlv>> {
    let Some(data) = params.filled("meta-data") else { return Some(Vec::new()) };
    let pairs = params::pairs(data.strip_prefix(b"?smpp?").filter(|it| !it.contains(&b'?'))?);
    pairs.map(|(name, value)| tlvs::write(names.find(&name)?, &value)).collect()
}

fn callback(params: &Params, customer: &Customer) -> Result<Callback, Reply> {
    let spelling = |new, old| if params.get(new).is_some() { new } else { old };
    let mask =
        number(params, spelling("dlr-mask", "dlrmask"), HIGHEST_MASK, misformed!("DLR-Mask"))?;
    let mask = mask.filter(|mask| *mask != 0);
    let url = params.filled(spelling("dlr-url", "dlrurl")).filter(|_| mask.is_some());
    let url = url.map(|url| legacy::url(url, customer).ok_or(misformed!("DLR-URL"))).transpose()?;
    let account = |account: &Bytes| {
        let fits = |it: &&str| it.len() <= LONGEST_ACCOUNT && !it.contains(['[', ']', '\r', '\n']);
        let account = str::from_utf8(account).ok().filter(fits).map(String::from);
        account.ok_or(bad("Account field misformed or too long, rejected"))
    };
    Ok(Callback {
        url: url.unwrap_or_default(),
        style: Style::Kannel.into(),
        mask,
        reference: params.filled("account").map(account).transpose()?,
        ..Callback::default()
    })
}

/// The registered_delivery that brings the events of a mask.
pub fn receipts(mask: u32) -> u32 {
    let has = |events| mask & events != 0;
    let bit = |events, bit| if has(events) { bit } else { 0 };
    let outcomes = match (has(event::DELIVERED), has(event::FAILED | event::REFUSED)) {
        (false, false) => 0,
        (true, true) => 1,
        (false, true) => 2,
        (true, false) => 3,
    };
    outcomes
        | bit(event::PENDING, Handle::INTERMEDIATE)
        | bit(event::TAKEN, Handle::SENT_NOTICE)
        | bit(u32::MAX, Handle::SUPPLIER_ID)
}
