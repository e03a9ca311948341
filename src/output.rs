//! Complaints, tables and JSON for a terminal, and a reader that goes away.

use std::fmt::Display;
use std::io::{self, Write};

/// What `--json` prints.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", defuse(&serde_json::to_string(value)?))?)
}

/// Prints an answer as JSON, or else as its text.
pub fn print(
    json: bool,
    value: &impl serde::Serialize,
    text: impl FnOnce() -> String,
) -> anyhow::Result<()> {
    if json { print_json(value) } else { Ok(write!(io::stdout(), "{}", text())?) }
}

/// Writes a line to stderr.
pub fn complain(line: impl Display) {
    // If this fails, there is nowhere left to say so.
    writeln!(io::stderr(), "{line}").ok();
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Such as "1 route" or "2 routes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text from elsewhere, with whatever a terminal would act on spelt out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            c => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// Lines of aligned columns, or nothing if there are no rows.
pub fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut lines = vec![titles.map(String::from)];
    lines.extend(rows.map(|row| row.map(|cell| printable(&cell))));
    if lines.len() == 1 {
        return String::new();
    }
    let widest = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    let mut text = String::new();
    for line in &lines {
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(2 + width - cell.chars().count())
        };
        text += String::from_iter(line.iter().zip(widths).map(pad)).trim_end();
        text.push('\n');
    }
    text
}

/// Escapes what JSON allows but a terminal would act on: controls, line separators and changes of
/// writing direction. Those occur only inside strings.
pub fn defuse(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                safe += &format!("\\u{:04x}", u32::from(character));
            }
            _ => safe.push(character),
        }
    }
    safe
}
