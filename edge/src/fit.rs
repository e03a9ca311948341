//! Converts and cuts a message for the peer that is to get it.

use std::mem;

use catalogue::Profile;
use proto::events::Cause;
use proto::records::{self, Arrived, Content, Message, Tries};
use sms::gsm::Tables;
use sms::{Alphabet, Method, NEVER_SPLIT, Shape};

use crate::convert::{Converted, convert, is_legible};
use crate::render::MAX_SHORT_MESSAGE;
use crate::tlvs;

/// Leaves alone a message that the peer can take as it came. A message that was fitted before
/// starts again from how it came, and is left so after an error.
///
/// The parts may change in number, so none may have been taken yet.
pub fn fit(message: &mut Message, profile: &Profile) -> Result<(), Cause> {
    if let Some(arrived) = message.contents.first_mut().and_then(|first| first.arrived.take()) {
        restore(message, arrived);
    }
    let shape = shape(message, profile);
    message.header.set_method(stored(shape.method));
    if is_fitted(message, profile) {
        return Ok(());
    }
    let Converted { data_coding, mut segments } = match keeps_alphabet(message, profile) {
        true => Converted {
            data_coding: message.header.data_coding as u8,
            segments: message.contents.iter().map(Content::segment).collect(),
        },
        false => convert(message, &profile.text).ok_or(Cause::Alphabet)?,
    };
    let mut contents = message.contents.clone();
    // With parts missing, moving a boundary would misnumber the rest.
    if message.incomplete_of.is_none() {
        let cut = |it: &[_]| shape.cut(Alphabet::of(data_coding), it).map_err(|_| Cause::TooLong);
        let mut tlvs = tlvs::merge(contents.iter().map(|content| &content.tlvs));
        segments = cut(&segments)?;
        // Full parts leave the peer no room to add the ports to their headers.
        if let [first, _, ..] = &mut segments[..]
            && tlvs::move_ports(&mut tlvs, first)
        {
            segments = cut(&segments)?;
        }
        let blank = |index| Content { index, tlvs: tlvs.clone(), ..Content::default() };
        contents = (1..=segments.len() as u32).map(blank).collect();
    }
    for (content, segment) in contents.iter_mut().zip(segments) {
        (content.elements, content.body) = (segment.elements, segment.body);
    }

    let arrived = Arrived {
        data_coding: mem::replace(&mut message.header.data_coding, data_coding.into()),
        contents: mem::replace(&mut message.contents, contents),
    };
    // A socket would hand it back to be fitted again, without end.
    if !is_fitted(message, profile) {
        let is_legible = is_legible(message, &profile.text);
        restore(message, arrived);
        return Err(if is_legible { Cause::TooLong } else { Cause::Alphabet });
    }
    // The assembler spends no reference on so short a message, but `max_bytes` has split it.
    if let ([only], [_, _, ..]) = (&arrived.contents[..], &message.contents[..])
        && only.elements.len() + only.body.len() <= NEVER_SPLIT
    {
        message.reference = (message.id.low as u8).into();
    }
    if let Some(first) = message.contents.first_mut() {
        first.arrived = Some(arrived);
    }
    Ok(())
}

fn restore(message: &mut Message, arrived: Arrived) {
    (message.header.data_coding, message.contents) = (arrived.data_coding, arrived.contents);
}

/// Whether the profile has changed since [`fit`] so that the message should be fitted again before
/// it is sent, which can be done only while the peer has none of its parts.
pub fn needs_refit(message: &Message, tries: &Tries, profile: &Profile) -> bool {
    tries.taken.is_empty() && !is_fitted(message, profile)
}

fn is_fitted(message: &Message, profile: &Profile) -> bool {
    let shape = shape(message, profile);
    let parts = message.contents.iter().map(|content| (&content.elements[..], &content.body[..]));
    message.header.method() == stored(shape.method)
        && is_legible(message, &profile.text)
        && match message.incomplete_of {
            Some(_) => !message.contents.iter().any(|content| is_unsendable(content, profile)),
            None => shape.holds(message.header.alphabet(), parts),
        }
}

/// Whether a part needs message_payload, which the peer does not know.
fn is_unsendable(content: &Content, profile: &Profile) -> bool {
    const LONGEST_CONCAT_HEADER: usize = 7;
    !tlvs::are_known_to(profile)
        && LONGEST_CONCAT_HEADER + content.elements.len() + content.body.len() > MAX_SHORT_MESSAGE
}

/// The method that the message was cut for.
pub(crate) fn method(message: &Message, profile: &Profile) -> Method {
    let method = match message.header.method() {
        records::Method::Udh => Method::Udh,
        records::Method::Udh16 => Method::Udh16,
        records::Method::Sar => Method::Sar,
        records::Method::Payload => Method::Payload,
    };
    usable(method, message, profile)
}

fn stored(method: Method) -> records::Method {
    match method {
        Method::Udh => records::Method::Udh,
        Method::Udh16 => records::Method::Udh16,
        Method::Sar => records::Method::Sar,
        Method::Payload => records::Method::Payload,
    }
}

fn shape(message: &Message, profile: &Profile) -> Shape {
    let shape = profile.text.shape;
    Shape { method: usable(shape.method, message, profile), ..shape }
}

fn usable(method: Method, message: &Message, profile: &Profile) -> Method {
    match method {
        Method::Sar | Method::Payload if !tlvs::are_known_to(profile) => Method::Udh,
        // A whole body would hide that parts are missing.
        Method::Payload if message.incomplete_of.is_some() => Method::Udh,
        _ => method,
    }
}

/// Septets that belong to different national tables cannot share a part.
fn keeps_alphabet(message: &Message, profile: &Profile) -> bool {
    let tables = |content: &Content| Tables::of(&content.elements);
    let has_one_table = message.contents.is_sorted_by(|one, next| tables(one) == tables(next));
    is_legible(message, &profile.text)
        && (has_one_table || message.header.alphabet() != Alphabet::Gsm7)
}
