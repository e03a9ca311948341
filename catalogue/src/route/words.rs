//! The words with which an MO begins: keywords, STOP and START.

use crate::error::Result;
use crate::prefix;
use crate::reader::Value;
use crate::value;

/// A keyword, a command, and one more to tell whether the text goes on.
const WORDS_READ: usize = 3;

/// The first words of a text, in upper case and without punctuation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words(pub(super) Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let narrow = |c: char| match c {
            // East Asian keyboards type Latin letters at full width.
            '\u{FF01}'..='\u{FF5E}' => char::from((c as u32 - 0xFEE0) as u8),
            c => c,
        };
        let is_gap = |c: char| {
            let c = narrow(c);
            c.is_whitespace() || c.is_control() || c.is_ascii_punctuation() && !"-_'".contains(c)
        };
        let words = text.split(is_gap).map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()));
        let fold = |word: &str| word.chars().map(narrow).flat_map(char::to_uppercase).collect();
        Self(words.filter(|word| !word.is_empty()).take(WORDS_READ).map(fold).collect())
    }
}

/// What a handset asks of a customer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Stop,
    Start,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct OptOut {
    stop: Vec<String>,
    start: Vec<String>,
}

impl OptOut {
    /// "Stop texting me" is heeded, but "Start at nine?" is no consent.
    pub fn wish(&self, words: &[&String]) -> Option<Wish> {
        match words {
            [first, ..] if self.stop.contains(first) => Some(Wish::Stop),
            [only] if self.start.contains(only) => Some(Wish::Start),
            _ => None,
        }
    }

    pub fn has(&self, word: &String) -> bool {
        self.stop.contains(word) || self.start.contains(word)
    }
}

/// The operator's words come on top of the usual ones.
pub(super) fn opt_out(value: &Value) -> Result<Option<OptOut>> {
    const MEND: &str =
        r#"must be true, false, or more words, like { stop = ["ARRET"], start = ["OUI"] }"#;
    let mut opt_out = OptOut {
        stop: ["STOP", "STOPALL", "UNSUBSCRIBE"].map(Into::into).into(),
        start: ["START", "UNSTOP"].map(Into::into).into(),
    };
    if let Some(is_on) = value.toml.as_bool() {
        return Ok(is_on.then_some(opt_out));
    }
    for (key, list) in value.entries().ok_or_else(|| value.place.error(MEND))? {
        match key {
            "stop" => opt_out.stop.extend(words(&list)?),
            "start" => opt_out.start.extend(words(&list)?),
            _ => return Err(list.place.error(MEND)),
        }
    }
    match opt_out.stop.iter().find(|word| opt_out.start.contains(word)) {
        Some(word) => Err(value.place.error(format!("{word} cannot both stop and start"))),
        None => Ok(Some(opt_out)),
    }
}

pub(super) fn words(list: &Value) -> Result<Vec<String>> {
    let word = |item: &Value| match &Words::of(prefix::typed(item).unwrap_or("")).0[..] {
        [word] => Ok(word.clone()),
        _ => Err(item.place.error("must be one word of letters or digits")),
    };
    value::non_empty_list(list, r#"["WORD"]"#)?.iter().map(word).collect()
}
