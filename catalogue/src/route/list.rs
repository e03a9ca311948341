//! Lists of numbers and senders, written in place or kept in a file.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::item::Item;
use crate::prefix::{self, Pattern, PatternSet};
use crate::reader::Value;
use crate::sheet::{self, Sheet};
use crate::value;

const TITLES: &[&str] = &[
    "prefix",
    "prefixes",
    "number",
    "numbers",
    "msisdn",
    "phone",
    "phonenumber",
    "mobile",
    "mobilenumber",
    "destination",
];

/// What a list's entries are.
pub(super) struct Entries {
    pub parse: fn(&str) -> Option<Pattern>,
    pub example: &'static str,
    pub expected: &'static str,
}

pub(super) const PREFIXES: Entries = Entries {
    parse: |typed| prefix::normalise(typed.strip_suffix('*').unwrap_or(typed)).map(Pattern::prefix),
    example: r#"["+44", "+353"] or { file = "PATH" }"#,
    expected: r#"the digits that start a number, like "+44""#,
};
pub(super) const NUMBERS: Entries = Entries {
    parse: Pattern::number,
    example: r#"["+447700900123", "+882*"] or { file = "PATH" }"#,
    expected: r#"a number, like "+447700900123", or a prefix and *, like "+882*""#,
};
pub(super) const SENDERS: Entries = Entries {
    parse: Pattern::sender,
    example: r#"["Acme", "+4477009*"]"#,
    expected: r#"a sender of up to 20 ASCII characters, or the start of one and *, like "Acme*""#,
};

impl Entries {
    pub fn in_place(&self, list: &Value) -> Result<Vec<Pattern>> {
        let entry = |item: &Value| {
            let pattern = prefix::typed(item).and_then(self.parse);
            pattern.ok_or_else(|| item.place.error(format!("must be {}", self.expected)))
        };
        value::list(list, self.example)?.iter().map(entry).collect()
    }

    pub fn in_place_or_file(&self, value: &Value) -> Result<Vec<Pattern>> {
        if let Some(lines) = Item::stored_lines(value) {
            let patterns = lines.map(self.parse).collect::<Option<_>>();
            return patterns.ok_or_else(|| value.place.error("holds an entry of an unknown form"));
        }
        let Some(sheet) = Sheet::open(value)? else { return self.in_place(value) };
        let (patterns, lines) = self.in_sheet(&sheet)?;
        value.place.stand_in(Item::lines(lines));
        Ok(patterns)
    }

    /// Returns the entries, and the same as a catalogue stores them.
    fn in_sheet(&self, sheet: &Sheet) -> Result<(Vec<Pattern>, Vec<String>)> {
        let titled = sheet.titled(|layout| layout.column(TITLES).is_some());
        let layout = titled.unwrap_or_else(|| sheet.untitled());
        let column = layout.column(TITLES).unwrap_or(0);
        let (mut patterns, mut lines) = (Vec::new(), Vec::new());
        sheet.each_row(&layout, |row| {
            let has_number = |at| sheet::starts_like_number(sheet::cell(row, at));
            if !layout.has_titles() && (1..row.len()).any(has_number) {
                return Err("more than one cell has digits; put one entry on each row, or add a \
                            row of titles that calls their column \"number\" or \"prefix\""
                    .into());
            }
            let cell = sheet::cell(row, column);
            let pattern = (self.parse)(&sheet::ungrouped(cell)?)
                .ok_or_else(|| format!("{} must be {}", sheet::shown(cell), self.expected))?;
            // With the plus, digits that start with 00 read back as they are.
            let plus = if pattern.text().starts_with("00") { "+" } else { "" };
            lines.push(format!("{plus}{pattern}"));
            patterns.push(pattern);
            Ok(())
        })?;
        if patterns.is_empty() && !layout.has_titles() && sheet.has_number() {
            return Err(sheet.error(
                "has no number in its first column; add a row of titles that calls their column \
                 \"number\" or \"prefix\"",
            ));
        }
        Ok((patterns, lines))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Blocked {
    patterns: PatternSet,
    /// What may be the country codes of its whole numbers: their first one, two and three digits.
    codes: BTreeSet<String>,
}

impl Blocked {
    pub fn has(&self, number: &[u8]) -> bool {
        self.patterns.has(number)
    }

    /// For a number as it leaves. A national one has no country, so any that is listed will do.
    pub fn has_national(&self, number: &[u8]) -> bool {
        number.strip_prefix(b"0").is_some_and(|digits| {
            let mut whole = Vec::new();
            self.codes.iter().any(|code| {
                whole.clear();
                whole.extend(code.as_bytes().iter().chain(digits));
                self.patterns.has_exactly(&whole)
            })
        })
    }
}

pub(super) fn blocked(value: &Value) -> Result<Blocked> {
    let patterns = NUMBERS.in_place_or_file(value)?;
    if patterns.is_empty() && value.toml.is_table() {
        value.place.warn("the file has no entries, so nothing is blocked");
    }
    if let Some(national) = patterns.iter().find(|pattern| pattern.text().starts_with('0')) {
        value.place.warn(format!(
            "{national} has no country code, so it does not block the same number written with one"
        ));
    }
    let numbers = patterns.iter().filter(|it| !it.is_prefix()).map(Pattern::text);
    let starts = BTreeSet::from_iter(numbers.filter_map(|it| it.get(..3)));
    let codes =
        starts.into_iter().flat_map(|it| [&it[..1], &it[..2], it].map(String::from)).collect();
    Ok(Blocked { codes, patterns: patterns.into_iter().collect() })
}
