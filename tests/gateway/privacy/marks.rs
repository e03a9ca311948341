//! What must not leak, and how to know it in any spelling.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;

/// It fits in the 20 characters that a receipt repeats.
pub const TEXT: &str = "Zq7xKw4Jv9";
/// In a URL that came with a message, which private topics hold as they do its text.
pub const OWN_URL: &str = "Uo5yFb2Mc8";

pub const CUSTOMER: &str = "Cw8nRj3T";
pub const SUPPLIER: &str = "Sx2hVq6L";
/// What the supplier refuses us for.
pub const OUTDATED: &str = "Ok9dGz4B";
/// What we refuse a customer for.
pub const WRONG: &str = "Wm3fYp7H";
pub const TOKEN: &str = "Tg6cNu1EaXi5sPb8QyD2rHv0";
pub const SIGNING: &str = "Hk4tLe9AwZo7mCx3FjU6nGq1";
pub const URL: &str = "Ry1bJs5Xd7";
pub const SFTP: &str = "Fv7qMa2Wk5";
pub const SASL: &str = "Ln8zEt4Pg6";
/// In edits of the catalogue.
pub const EDITED: &str = "Ej5uBh9Nx3";

pub const SECRETS: [&str; 10] =
    [CUSTOMER, SUPPLIER, OUTDATED, WRONG, TOKEN, SIGNING, URL, SFTP, SASL, EDITED];

pub fn base64(text: &str) -> String {
    base64::prelude::BASE64_STANDARD.encode(text)
}

/// A mark's spellings, in lower case.
pub struct Spellings(Vec<String>);

impl Spellings {
    pub fn of(mark: &str) -> Self {
        let join = |pieces: &[String], glues: &[&str]| {
            Vec::from_iter(glues.iter().map(|glue| pieces.join(glue)))
        };
        // As UCS-2 it has a zero between its letters, which may be escaped.
        let letters = Vec::from_iter(mark.chars().map(String::from));
        let mut all = join(&letters, &["", "\0", r"\0", r"\\0", r"\x00", r"\u0000", "%00"]);
        for bytes in [mark.as_bytes(), letters.join("\0").as_bytes()] {
            let hex = Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
            all.extend(join(&hex, &["", " ", "%", r"\x"]));
            all.extend(join(&Vec::from_iter(bytes.iter().map(u8::to_string)), &[",", ", "]));
            // Base64 works in threes, and the mark may start anywhere in one.
            for start in 0..3 {
                all.push(BASE64.encode(bytes[start..].as_chunks::<3>().0.as_flattened()));
            }
        }
        Self(all.iter().map(|spelling| spelling.to_ascii_lowercase()).collect())
    }

    /// The first place where `text`, which must be in lower case, has the mark.
    pub fn find(&self, text: &str) -> Option<String> {
        let at = self.0.iter().find_map(|spelling| text.find(spelling))?;
        Some(text[text.floor_char_boundary(at.saturating_sub(200))..].chars().take(300).collect())
    }
}

#[test]
fn a_mark_is_found_however_it_is_spelt() {
    let sentence = format!("код: {TEXT}.");
    let wide = Vec::from_iter(sentence.encode_utf16().flat_map(u16::to_be_bytes));
    let mut texts = vec![sentence.to_uppercase()];
    for bytes in [sentence.as_bytes(), &wide] {
        let lossy = String::from_utf8_lossy(bytes);
        texts.extend([
            format!("{bytes:?}"),
            format!("{lossy:?}"),
            format!("{:?}", bytes::Bytes::copy_from_slice(bytes)),
            bytes.escape_ascii().to_string(),
            serde_json::json!(lossy).to_string(),
            serde_json::json!(bytes).to_string(),
            bytes.iter().map(|byte| format!("{byte:02X}")).collect(),
            bytes.iter().map(|byte| format!("%{byte:02X}")).collect(),
        ]);
        texts.extend((0..3).map(|start| BASE64.encode(&bytes[start..])));
    }
    for text in texts.iter().map(|text| text.to_ascii_lowercase()) {
        assert!(Spellings::of(TEXT).find(&text).is_some(), "{text}");
        assert_eq!(Spellings::of(WRONG).find(&text), None);
    }
}
