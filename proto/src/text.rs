//! What a message or a part says.

use sms::Alphabet;

use crate::records::{Content, Header, Message, Part};

impl Header {
    pub fn alphabet(&self) -> Alphabet {
        Alphabet::of(self.data_coding as u8)
    }

    /// The text of each of these parts, with U+FFFD for bytes that mean nothing. `None` for binary.
    pub fn texts(&self, contents: &[Content]) -> Option<Vec<String>> {
        let mut texts = Vec::with_capacity(contents.len());
        // Half a character must not be joined to what follows a missing part.
        for run in contents.chunk_by(|one, next| one.index + 1 == next.index) {
            let segments: Vec<_> = run.iter().map(Content::segment).collect();
            texts.extend(sms::text::decode_parts(self.alphabet(), &segments)?);
        }
        Some(texts)
    }
}

impl Message {
    /// `None` for binary.
    pub fn text(&self) -> Option<String> {
        self.header.texts(&self.contents).map(String::from_iter)
    }
}

impl Part {
    /// `None` for binary.
    pub fn text(&self) -> Option<String> {
        self.header.texts(std::slice::from_ref(&self.content))?.pop()
    }
}
