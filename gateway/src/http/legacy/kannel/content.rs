//! From `text`, `udh` and the parameters that describe them to user data and a data_coding.

use axum::body::Bytes;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use sms::coding::{ClassForm, in_form, with_alphabet};
use sms::gsm::Tables;
use sms::{Alphabet, Concat, Segment, udh};

use super::submissions::number;
use super::{Reply, bad, misformed};
use crate::http::legacy::params::Params;

pub const UNREADABLE: Reply = bad("Charset or body misformed, rejected");
const LONGEST_HEADER: usize = 140;

pub struct Content {
    pub user_data: Bytes,
    pub has_header: bool,
    /// Its place, if the client has cut a long message itself.
    pub concat: Option<Concat>,
    pub data_coding: u8,
}

pub fn read(params: &Params) -> Result<Content, Reply> {
    let header = params.filled("udh");
    let (concat, Segment { elements, .. }) = header.map_or(Ok(<_>::default()), read_header)?;
    let text = params.get("text").cloned().unwrap_or_default();
    let charset = params.filled("charset").map(|label| encoding(label, &text));
    let coding = number(params, "coding", 2u8, misformed!("Coding"))?;
    let (alphabet, body) = match (coding.unwrap_or(header.is_some().into()), charset) {
        (0, charset) => {
            let text = decode(charset.unwrap_or(Some(UTF_8)), &text)?;
            match concat {
                // It must stay in the alphabet of the other parts.
                Some(_) => (Alphabet::Gsm7, Tables::of(&elements).encode(&text).ok_or(UNREADABLE)?),
                None => match Tables::of(&elements).encode(&text) {
                    Some(septets) => (Alphabet::Gsm7, septets),
                    None => (Alphabet::Ucs2, utf16(&text)),
                },
            }
        }
        (1, _) => (Alphabet::Binary, text.into()),
        // These are not decoded, since a client may cut between the halves of a character.
        (_, charset) if charset.is_none_or(|charset| charset == Some(UTF_16BE)) => {
            (Alphabet::Ucs2, text.len().is_multiple_of(2).then(|| text.into()).ok_or(UNREADABLE)?)
        }
        (_, charset) => (Alphabet::Ucs2, utf16(&decode(charset.flatten(), &text)?)),
    };
    Ok(Content {
        data_coding: data_coding(params, alphabet, body.is_empty())?,
        user_data: [header.map_or(&[][..], |header| header), &body].concat().into(),
        has_header: header.is_some(),
        concat,
    })
}

fn read_header(header: &Bytes) -> Result<(Option<Concat>, Segment), Reply> {
    if header.len() > LONGEST_HEADER {
        return Err(bad("UDH field is too long, rejected"));
    }
    udh::parse(header).ok().filter(|(_, rest)| rest.body.is_empty()).ok_or(misformed!("UDH"))
}

/// Kannel takes iconv's names, of which the web's list lacks a few.
fn encoding(label: &[u8], text: &[u8]) -> Option<&'static Encoding> {
    match &label.to_ascii_lowercase()[..] {
        b"ucs-2be" | b"utf16be" | b"utf16-be" | b"unicodebig" => Some(UTF_16BE),
        b"utf-16" if text.starts_with(b"\xFE\xFF") => Some(UTF_16BE),
        label => Encoding::for_label_no_replacement(label),
    }
}

fn decode(encoding: Option<&'static Encoding>, text: &[u8]) -> Result<String, Reply> {
    let (text, is_malformed) = encoding.ok_or(UNREADABLE)?.decode_with_bom_removal(text);
    (!is_malformed).then(|| text.into_owned()).ok_or(UNREADABLE)
}

fn utf16(text: &str) -> Vec<u8> {
    sms::text::encode_in(Alphabet::Ucs2, text).unwrap_or_default()
}

/// As 3GPP TS 23.038 lays it out.
fn data_coding(params: &Params, alphabet: Alphabet, is_empty: bool) -> Result<u8, Reply> {
    const HAS_CLASS: u8 = 0x10;
    const COMPRESSED: u8 = 0x20;
    let class = number(params, "mclass", 3u8, misformed!("MClass"))?;
    let is_short_form = number(params, "alt-dcs", 1u8, misformed!("Alt-DCS"))? == Some(1);
    let is_compressed = number(params, "compress", 1u8, misformed!("Compress"))? == Some(1);
    if is_compressed && alphabet != Alphabet::Binary {
        return Err(misformed!("Compress"));
    }
    if let Some(indicator) = number(params, "mwi", 7u8, misformed!("MWI"))? {
        let scheme = match indicator {
            4.. => 0xC0 | indicator & 3,
            _ if is_empty => 0xC8 | indicator,
            _ => 0xD8 | indicator,
        };
        // The scheme has no room for a class, nor for binary.
        let scheme = with_alphabet(scheme, if is_empty { Alphabet::Gsm7 } else { alphabet });
        return scheme.filter(|_| class.is_none()).ok_or(misformed!("MWI"));
    }
    // The short form always has a class, and 1 is the usual one.
    let class = class.or((is_short_form && alphabet != Alphabet::Ucs2).then_some(1));
    let general = alphabet.data_coding()
        | class.map_or(0, |class| HAS_CLASS | class)
        | if is_compressed { COMPRESSED } else { 0 };
    Ok(in_form(general, ClassForm::Short))
}
