//! Tables that an operator keeps in files, as editors and spreadsheets save them.

mod inert;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use csv::StringRecord;

pub use self::inert::inert;
use crate::error::{ConfigError, Result};
use crate::reader::{Place, Value};
use crate::value;

const SEPARATORS: [u8; 4] = *b",;\t|";
const LINE_ENDS: [char; 2] = ['\r', '\n'];
/// Room for some ten million rows.
const LARGEST: u64 = 256 << 20;
/// How far down the row of column titles may be.
pub const TITLE_ROWS: usize = 50;

/// What is wrong with a table, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// As an editor counts them. Without one, the cause reads on from the file's name.
    pub row: Option<usize>,
    pub cause: String,
}

impl Fault {
    pub fn of_file(cause: impl Into<String>) -> Self {
        Self { row: None, cause: cause.into() }
    }

    pub fn at(row: usize, cause: impl Into<String>) -> Self {
        Self { row: Some(row), cause: cause.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            Some(row) => write!(f, "row {row}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Fault {}

/// Text that is cut into cells by one of the usual separators.
pub struct Csv {
    text: String,
}

/// One row of a [`Csv`].
pub struct Row<'a> {
    /// The line that it starts on.
    pub number: usize,
    pub cells: &'a StringRecord,
    /// Whether the file ends inside it, with no line end.
    pub is_open: bool,
    written: &'a str,
}

impl Csv {
    pub fn new(bytes: &[u8]) -> std::result::Result<Self, Fault> {
        let mut text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        if let Some(at) = text.find('\0') {
            let row = 1 + line_ends(&text.as_bytes()[..at]);
            let cause = format!("is not text; save it as CSV in UTF-8 (row {row} has a NUL)");
            return Err(Fault::of_file(cause));
        }
        // The reader takes a quotation mark for one only at the very start of a cell.
        for spaced in [", \"", "; \""] {
            if text.contains(spaced) {
                text = text.replace(spaced, &spaced.replace(' ', ""));
            }
        }
        Ok(Self { text })
    }

    /// The first rows, once for each separator that could be this file's.
    pub fn tops(&self) -> impl DoubleEndedIterator<Item = (u8, Vec<StringRecord>)> {
        SEPARATORS.into_iter().map(|separator| (separator, self.top(separator)))
    }

    /// Reads every row but empty lines.
    pub fn each_row(
        &self,
        separator: u8,
        mut read: impl FnMut(Row) -> std::result::Result<(), Fault>,
    ) -> std::result::Result<(), Fault> {
        let (mut reader, mut cells) = (self.reader(separator), StringRecord::new());
        let (mut number, mut counted) = (1, 0);
        loop {
            let start = reader.position().byte() as usize;
            if !reader.read_record(&mut cells).map_err(|it| Fault::of_file(it.to_string()))? {
                return Ok(());
            }
            // The reader counts the empty lines before a row as part of it.
            let end = reader.position().byte() as usize;
            let written = self.text.get(start..end).unwrap_or("").trim_start_matches(LINE_ENDS);
            number += line_ends(&self.text.as_bytes()[counted..end - written.len()]);
            counted = end - written.len();
            if swallows_rows(&cells, written) {
                let cause = "a quotation mark is never closed; close or remove it";
                return Err(Fault::at(number, cause));
            }
            read(Row { number, cells: &cells, is_open: !written.ends_with(LINE_ENDS), written })?;
        }
    }

    fn top(&self, separator: u8) -> Vec<StringRecord> {
        self.reader(separator).into_records().take(TITLE_ROWS).flatten().collect()
    }

    fn reader(&self, separator: u8) -> csv::Reader<&[u8]> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        builder.from_reader(self.text.as_bytes())
    }
}

fn line_ends(text: &[u8]) -> usize {
    let ends_line = |at: &usize| match text[*at] {
        b'\r' => text.get(at + 1) != Some(&b'\n'),
        byte => byte == b'\n',
    };
    (0..text.len()).filter(ends_line).count()
}

/// A table that the configuration names.
pub(crate) struct Sheet<'a> {
    place: Place<'a>,
    path: PathBuf,
    csv: Csv,
}

/// How a sheet's rows are cut into cells, and where they start.
pub(crate) struct Layout {
    separator: u8,
    /// In lower case, with only their letters and digits. Empty if the sheet has no such row.
    titles: Vec<String>,
    skipped_rows: usize,
}

impl Layout {
    /// The column with the earliest of these titles.
    pub fn column(&self, titles: &[&str]) -> Option<usize> {
        titles.iter().find_map(|title| self.titles.iter().position(|it| it == title))
    }

    pub fn has_titles(&self) -> bool {
        !self.titles.is_empty()
    }
}

impl<'a> Sheet<'a> {
    /// `None` unless the value is `{ file = "PATH" }`.
    pub fn open(value: &Value<'a>) -> Result<Option<Self>> {
        let entries = value.entries();
        let Some([("file", path)]) = entries.as_deref() else { return Ok(None) };
        let (place, path, mut bytes) = (value.place.clone(), value::path(path)?, Vec::new());
        File::open(&path)
            .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
            .map_err(|error| place.error(format!("cannot read {}: {error}", path.display())))?;
        let csv = match bytes.len() as u64 > LARGEST {
            true => Err(Fault::of_file(format!("is larger than {} MiB", LARGEST >> 20))),
            false => Csv::new(&bytes),
        };
        let csv = csv.map_err(|fault| place.error(format!("{} {fault}", path.display())))?;
        Ok(Some(Self { place, path, csv }))
    }

    pub fn error(&self, fault: &str) -> ConfigError {
        self.place.error(format!("{} {fault}", self.path.display()))
    }

    /// Whether any cell outside a comment starts like a number.
    pub fn has_number(&self) -> bool {
        let lines = self.csv.text.split(LINE_ENDS).filter(|line| !line.starts_with('#'));
        let mut cells = lines.flat_map(|line| line.split(SEPARATORS.map(char::from)));
        cells.any(|cell| starts_like_number(cell.trim_start_matches([' ', '"'])))
    }

    /// Finds the row of column titles that `suits`.
    pub fn titled(&self, suits: impl Fn(&Layout) -> bool) -> Option<Layout> {
        let layouts = self.csv.tops().filter_map(|(separator, rows)| {
            let layouts = rows.iter().zip(1..).map(|(row, skipped_rows)| Layout {
                separator,
                titles: row.iter().map(title).collect(),
                skipped_rows,
            });
            layouts.filter(&suits).max_by_key(|it| (it.titles.len(), usize::MAX - it.skipped_rows))
        });
        layouts.rev().max_by_key(|layout| layout.titles.len())
    }

    /// For a list of numbers with no column titles. Words above the first number are a heading.
    pub fn untitled(&self) -> Layout {
        let is_heading = |row: &str| {
            let row = row.trim_start_matches(|c: char| !c.is_alphanumeric());
            row.is_empty() || row.chars().take(2).all(char::is_alphabetic)
        };
        let first = self.csv.text.split(LINE_ENDS).find(|line| !is_heading(line));
        let separator = first.and_then(|line| line.bytes().find(|it| SEPARATORS.contains(it)));
        let separator = separator.unwrap_or(b',');
        let rows = self.csv.top(separator);
        let skipped_rows = rows.iter().take_while(|row| is_heading(row.as_slice())).count();
        Layout { separator, titles: Vec::new(), skipped_rows }
    }

    /// Reads each row that is not empty, a comment or the titles again. `read` says what is wrong.
    pub fn each_row(
        &self,
        layout: &Layout,
        mut read: impl FnMut(&StringRecord) -> std::result::Result<(), String>,
    ) -> Result<()> {
        let mut seen = 0;
        let outcome =
            self.csv.each_row(layout.separator, |Row { number, cells, written, .. }| {
                seen += 1;
                let is_blank = |cell: &str| cell.trim().is_empty();
                if seen <= layout.skipped_rows || cells.iter().all(is_blank) || is_comment(cells) {
                    return Ok(());
                }
                if layout.has_titles() && !cells.iter().skip(layout.titles.len()).all(is_blank) {
                    let cause = format!("{} has more cells than there are titles", shown(written));
                    return Err(Fault::at(number, cause));
                }
                let repeats_titles = || cells.iter().map(title).eq(layout.titles.iter().cloned());
                read(cells).or_else(|it| {
                    if repeats_titles() { Ok(()) } else { Err(Fault::at(number, it)) }
                })
            });
        outcome.map_err(|fault| self.error(&fault.to_string()))
    }
}

/// A spreadsheet's errors start like comments, but stand where an entry was lost.
pub fn is_comment(row: &StringRecord) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#DIV/0!", "#NULL!"];
    let first = cell(row, 0);
    let is_row_number = row.len() > 1
        && (1..=6).contains(&first.len().saturating_sub(1))
        && first.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    first.starts_with('#') && !ERRORS.contains(&first) && !is_row_number
}

fn swallows_rows(row: &StringRecord, written: &str) -> bool {
    row.as_slice().contains(LINE_ENDS) && written.matches('"').count() % 2 == 1
}

pub fn starts_like_number(cell: &str) -> bool {
    cell.starts_with(|c| matches!(c, '+' | '0'..='9'))
}

/// In lower case, with only its letters and digits.
pub fn title(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A cell for an error: quoted, escaped and cut short.
pub fn shown(cell: &str) -> String {
    format!("{:?}", String::from_iter(cell.trim().chars().take(40)))
}

/// A cell without what a spreadsheet puts around one to keep it as text.
pub fn cell(row: &StringRecord, column: usize) -> &str {
    let is_wrapping = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '=');
    row.get(column).unwrap_or("").trim_matches(is_wrapping)
}

/// A cell's number without the marks that group its digits. The caller checks what is left.
pub fn ungrouped(cell: &str) -> std::result::Result<String, String> {
    let fault = |fault: &str| Err(format!("{} {fault}", shown(cell)));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    if cell.split_once(['E', 'e']).is_some_and(|(_, it)| is_digits(it.trim_start_matches('+'))) {
        return fault(
            "has lost digits to a spreadsheet; format the column as text, and enter it again",
        );
    }
    if let Some((from, to)) = cell.split_once('-').map(|(from, to)| (from.trim(), to.trim()))
        && is_digits(to)
        && from.trim_start_matches('+').len() == to.len()
    {
        return fault("may be a range; list each entry, without a hyphen");
    }
    if cell.contains("(0)") {
        return fault("mixes two forms of a number; remove the (0)");
    }
    // The last two are the direction marks that come with a number copied from a phone.
    let is_mark = |c: char| {
        c.is_whitespace()
            || matches!(c, '-' | '(' | ')' | '\u{200B}'..='\u{2015}' | '\u{202A}'..='\u{202E}')
    };
    let whole = cell.strip_suffix(".0").or(cell.strip_suffix(".00")).unwrap_or(cell);
    Ok(whole.chars().filter(|c| !is_mark(*c)).collect())
}
