//! Rewrites a message's text in an alphabet that a peer takes.

use catalogue::profile::TextProfile;
use proto::records::{Content, Message};
use sms::gsm::Tables;
use sms::{Alphabet, Segment, coding, text, udh};

pub(crate) struct Converted {
    /// In its standard meaning.
    pub data_coding: u8,
    /// One for each of the message's parts, though perhaps too large for one.
    pub segments: Vec<Segment>,
}

/// Whether the peer takes the bodies as they are.
pub(crate) fn is_legible(message: &Message, profile: &TextProfile) -> bool {
    profile.write_data_coding(message.header.data_coding as u8).is_some()
        && has_legible_septets(message, profile)
}

/// Whether the peer would read the bodies rightly, even if it would rather have another alphabet.
pub(crate) fn is_unambiguous(message: &Message, profile: &TextProfile) -> bool {
    profile.value_for(message.header.data_coding as u8).is_some()
        && has_legible_septets(message, profile)
}

fn has_legible_septets(message: &Message, profile: &TextProfile) -> bool {
    let is_good = |content: &Content| {
        !(profile.lacks_national_shifts && Tables::of(&content.elements) != Tables::default())
            && (!profile.shape.is_packed || content.body.is_ascii())
    };
    message.header.alphabet() != Alphabet::Gsm7 || message.contents.iter().all(is_good)
}

/// Into the first alphabet that the peer takes and that loses nothing.
pub(crate) fn convert(message: &Message, profile: &TextProfile) -> Option<Converted> {
    let texts = message.header.texts(&message.contents)?;
    // An MO with a gap has lost text already, and the mark shows where.
    let is_unreadable = texts.iter().any(|text| text.contains(char::REPLACEMENT_CHARACTER));
    if is_unreadable && message.incomplete_of.is_none() {
        return None;
    }
    profile.conversions().find_map(|alphabet| {
        let converted = encode(message, &texts, alphabet)?;
        profile.write_data_coding(converted.data_coding).map(|_| converted)
    })
}

/// Into UCS-2, whether or not the peer is said to take it. `None` for binary.
pub(crate) fn force(message: &Message) -> Option<Converted> {
    encode(message, &message.header.texts(&message.contents)?, Alphabet::Ucs2)
}

fn encode(message: &Message, texts: &[String], alphabet: Alphabet) -> Option<Converted> {
    let data_coding = coding::with_alphabet(message.header.data_coding as u8, alphabet)?;
    let segments = message.contents.iter().zip(texts).map(|(content, text)| {
        let body = text::encode_in(alphabet, text)?.into();
        Some(Segment { elements: udh::without_shifts(&content.elements), body })
    });
    Some(Converted { data_coding, segments: segments.collect::<Option<_>>()? })
}
