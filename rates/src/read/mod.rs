//! A file's bytes as a sheet of prices.

mod currency;
mod date;
mod destination;
mod doubt;
mod number;
mod remark;
mod repeats;
mod table;
#[cfg(test)]
mod tests;
mod titles;
mod workbook;

use catalogue::rates::Format;
use catalogue::sheet::{Csv, Fault};
use money::Currency;

use self::table::Table;
use self::titles::Titles;
use crate::Sheet;

/// Room for two million rows.
pub const LARGEST_FILE: usize = 128 << 20;

const ZIP: &[u8] = b"PK\x03\x04";
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

pub fn too_large() -> Fault {
    Fault::of_file(format!("is larger than {} MiB", LARGEST_FILE >> 20))
}

/// Goes by the content, whatever the file is called. `currency` is the account's, which a sheet
/// need not repeat and may not contradict.
pub fn read(bytes: &[u8], format: &Format, currency: Option<Currency>) -> Result<Sheet, Fault> {
    if bytes.len() > LARGEST_FILE {
        Err(too_large())
    } else if bytes.starts_with(ZIP) {
        workbook::read(bytes, format, currency)
    } else if bytes.starts_with(COMPOUND_FILE) {
        Err(Fault::of_file(
            "is an XLS workbook or has a password; save it as XLSX or CSV, with none",
        ))
    } else {
        text(&Csv::new(bytes)?, format, currency)
    }
}

fn text(csv: &Csv, format: &Format, currency: Option<Currency>) -> Result<Sheet, Fault> {
    let tops = csv.tops().map(|(separator, top)| (separator, Titles::find(&top, format, currency)));
    let (separator, titles) =
        tops.rev().max_by_key(|(_, it)| titles::likelihood(it)).expect("there are separators");
    let mut table = Table::new(titles.map_err(Fault::from)?, format, currency, Some(separator));
    csv.each_row(separator, |row| table.add(row.number, row.cells, row.is_open))?;
    table.finish()
}
