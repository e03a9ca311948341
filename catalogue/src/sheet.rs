//! Tables that an operator keeps in files, as editors and spreadsheets save them.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use csv::StringRecord;

use crate::error::{ConfigError, Result};
use crate::reader::{Place, Value};
use crate::value;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// Room for some ten million rows.
const LARGEST: u64 = 256 << 20;
/// How far down the row of column titles may be.
const TITLE_ROWS: usize = 50;

pub(crate) struct Sheet<'a> {
    place: Place<'a>,
    path: PathBuf,
    text: String,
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
        let sheet = Self { place, path, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() };
        if bytes.len() as u64 > LARGEST {
            return Err(sheet.error(&format!("is larger than {} MiB", LARGEST >> 20)));
        }
        if sheet.text.contains('\0') {
            return Err(sheet.error("is not text; save it as CSV in UTF-8"));
        }
        Ok(Some(sheet))
    }

    pub fn error(&self, fault: &str) -> ConfigError {
        self.place.error(format!("{} {fault}", self.path.display()))
    }

    /// Whether any cell outside a comment starts like a number.
    pub fn has_number(&self) -> bool {
        let lines = self.text.split(['\r', '\n']).filter(|line| !line.starts_with('#'));
        let mut cells = lines.flat_map(|line| line.split(SEPARATORS.map(char::from)));
        cells.any(|cell| starts_like_number(cell.trim_start_matches([' ', '"'])))
    }

    /// Finds the row of column titles that `suits`.
    pub fn titled(&self, suits: impl Fn(&Layout) -> bool) -> Option<Layout> {
        let layouts = SEPARATORS.into_iter().filter_map(|separator| {
            let rows = self.reader(separator).into_records().take(TITLE_ROWS).flatten();
            let layouts = rows.zip(1..).map(|(row, skipped_rows)| Layout {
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
        let first = self.text.split(['\r', '\n']).find(|line| !is_heading(line));
        let separator = first.and_then(|line| line.bytes().find(|it| SEPARATORS.contains(it)));
        let separator = separator.unwrap_or(b',');
        let rows = self.reader(separator).into_records().take(TITLE_ROWS).flatten();
        let skipped_rows = rows.take_while(|row| is_heading(row.as_slice())).count();
        Layout { separator, titles: Vec::new(), skipped_rows }
    }

    /// Reads each row that is not empty, a comment or the titles again. `read` says what is wrong.
    pub fn each_row(
        &self,
        layout: &Layout,
        mut read: impl FnMut(&StringRecord) -> std::result::Result<(), String>,
    ) -> Result<()> {
        let (mut reader, mut row) = (self.reader(layout.separator), StringRecord::new());
        for index in 0.. {
            let start = reader.position().byte() as usize;
            if !reader.read_record(&mut row).map_err(|error| self.error(&error.to_string()))? {
                break;
            }
            let written = self.text.get(start..reader.position().byte() as usize).unwrap_or("");
            let is_blank = |cell: &str| cell.trim().is_empty();
            let outcome = if swallows_rows(&row, written) {
                Err("a quotation mark is never closed; close or remove it".into())
            } else if index < layout.skipped_rows || row.iter().all(is_blank) || is_comment(&row) {
                Ok(())
            } else if layout.has_titles() && !row.iter().skip(layout.titles.len()).all(is_blank) {
                Err(format!("{} has more cells than there are titles", shown(written)))
            } else {
                let repeats_titles = || row.iter().map(title).eq(layout.titles.iter().cloned());
                read(&row).or_else(|fault| if repeats_titles() { Ok(()) } else { Err(fault) })
            };
            outcome
                .map_err(|fault| self.error(&format!("row {}: {fault}", self.line_at(start))))?;
        }
        Ok(())
    }

    fn reader(&self, separator: u8) -> csv::Reader<&[u8]> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        builder.from_reader(self.text.as_bytes())
    }

    /// The reader counts the empty lines before a row as part of it.
    fn line_at(&self, offset: usize) -> usize {
        let rest = self.text.get(offset..).unwrap_or("").trim_start_matches(['\r', '\n']);
        let before = &self.text[..self.text.len() - rest.len()];
        1 + before.matches('\n').count().max(before.matches('\r').count())
    }
}

/// A spreadsheet's errors start like comments, but stand where an entry was lost.
fn is_comment(row: &StringRecord) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#DIV/0!", "#NULL!"];
    let first = cell(row, 0);
    let is_row_number = row.len() > 1
        && (1..=6).contains(&first.len().saturating_sub(1))
        && first.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    first.starts_with('#') && !ERRORS.contains(&first) && !is_row_number
}

fn swallows_rows(row: &StringRecord, written: &str) -> bool {
    row.as_slice().contains(['\r', '\n']) && written.matches('"').count() % 2 == 1
}

pub(crate) fn starts_like_number(cell: &str) -> bool {
    cell.starts_with(|c| matches!(c, '+' | '0'..='9'))
}

fn title(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A cell for an error: quoted, escaped and cut short.
pub(crate) fn shown(cell: &str) -> String {
    format!("{:?}", String::from_iter(cell.trim().chars().take(40)))
}

/// A cell without what a spreadsheet puts around one to keep it as text.
pub(crate) fn cell(row: &StringRecord, column: usize) -> &str {
    let is_wrapping = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '=');
    row.get(column).unwrap_or("").trim_matches(is_wrapping)
}

/// A cell's number without the marks that group its digits. The caller checks what is left.
pub(crate) fn ungrouped(cell: &str) -> std::result::Result<String, String> {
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
