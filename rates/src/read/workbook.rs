//! An XLSX workbook's cells as text, so that it is read as CSV is.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::io::{self, Cursor, Read};
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use catalogue::rates::Format;
use catalogue::sheet::{Fault, TITLE_ROWS, shown, title};
use csv::StringRecord;
use money::Currency;

use super::table::Table;
use super::titles::Titles;
use crate::Sheet;

/// A million rows of a dozen cells, which is as many as a worksheet holds.
pub(super) const LARGEST_UNPACKED: u64 = 512 << 20;
const COLUMNS: u32 = 256;
const WORKSHEETS: usize = 500;
/// The last day that a spreadsheet can show.
const LAST_DAY: f64 = 2_958_465.0;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn read(
    bytes: &[u8],
    format: &Format,
    currency: Option<Currency>,
) -> Result<Sheet, Fault> {
    check_size(bytes, LARGEST_UNPACKED)?;
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(broken)?;
    let (name, titles) = choose(&mut workbook, format, currency)?;
    let (price, mut formats) = (titles.price, BTreeMap::new());
    let mut table = Table::new(titles, format, currency, None);
    each_row(&mut workbook, &name, |row, cells, styles| {
        if let Some(Some(style)) = styles.get(price) {
            formats.entry(*style).or_insert(row);
        }
        table.add(row, cells, false).map(ControlFlow::Continue)
    })?;
    let reader = workbook.worksheet_cells_reader(&name).map_err(broken)?;
    for (style, row) in formats {
        if let Some(it) = reader.styles().get(style).and_then(|it| it.number_format.as_ref()) {
            table.price_format(row, &it.format_code);
        }
    }
    table.finish()
}

fn broken(error: impl Display) -> Fault {
    let error = shown(&error.to_string());
    Fault::of_file(format!(
        "is cut short, or is no XLSX workbook ({error}); save it as XLSX or CSV"
    ))
}

fn too_large() -> Fault {
    Fault::of_file(format!("unpacks to over {} MiB; save it as CSV", LARGEST_UNPACKED >> 20))
}

/// The sizes that an archive states may be false, so this unpacks it.
pub(super) fn check_size(bytes: &[u8], mut room: u64) -> Result<(), Fault> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(broken)?;
        if entry.size() > room {
            return Err(too_large());
        }
        let size = io::copy(&mut entry.take(room + 1), &mut io::sink()).map_err(broken)?;
        room = room.checked_sub(size).ok_or_else(too_large)?;
    }
    Ok(())
}

/// The worksheet that is named, or else the only visible one with prices.
fn choose(
    workbook: &mut Workbook,
    format: &Format,
    currency: Option<Currency>,
) -> Result<(String, Titles), Fault> {
    let all = workbook.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
    let is_wanted = |it: &&calamine::Sheet| match &format.worksheet {
        Some(wanted) => title(wanted) == title(&it.name),
        None => it.visible == SheetVisible::Visible,
    };
    let names = Vec::from_iter(all.clone().filter(is_wanted).map(|it| it.name.clone()));
    if names.len() > WORKSHEETS {
        return Err(Fault::of_file(format!("has over {WORKSHEETS} worksheets")));
    }
    let every = Vec::from_iter(all.take(20).map(|it| shown(&it.name))).join(", ");
    let mut candidates = Vec::new();
    for name in names {
        let mut top = Vec::new();
        each_row(workbook, &name, |_, cells, _| {
            top.push(cells.clone());
            Ok(if top.len() < TITLE_ROWS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        candidates.push((name, Titles::find(&top, format, currency)));
    }
    let has_prices = |it: &(_, Result<Titles, _>)| it.1.is_ok();
    if candidates.iter().any(has_prices) {
        candidates.retain(has_prices);
    } else {
        candidates.sort_by_key(|it| it.1.as_ref().is_err_and(|miss| !miss.is_near()));
        candidates.truncate(1);
    }
    let mut candidates = candidates.into_iter();
    match (candidates.next(), candidates.next()) {
        (Some((name, titles)), None) => Ok((name, titles?)),
        (Some((one, _)), Some((other, _))) => Err(Fault::of_file(format!(
            "has prices in both {} and {}; choose one, like worksheet = {0}",
            shown(&one),
            shown(&other)
        ))),
        (None, _) => {
            let wanted = format.worksheet.as_deref().map_or("that is visible".into(), shown);
            Err(Fault::of_file(format!(
                "has no worksheet {wanted}; set worksheet to one of {every}"
            )))
        }
    }
}

/// Streams, since a worksheet with one cell in each far corner would not fit in memory as a grid.
/// `read` gets a row's number, its cells, and the style of each that is a number.
fn each_row(
    workbook: &mut Workbook,
    name: &str,
    mut read: impl FnMut(usize, &StringRecord, &[Option<usize>]) -> Result<ControlFlow<()>, Fault>,
) -> Result<(), Fault> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(broken)?;
    let (mut number, mut cells, mut text) = (0, StringRecord::new(), String::new());
    // Any number of cells may share one long string.
    let (mut room, mut styles) = (LARGEST_UNPACKED, Vec::new());
    loop {
        let cell = reader.next_cell_with_style_id().map_err(broken)?;
        let position = cell.as_ref().map(|it| it.0.get_position());
        if position.is_none_or(|(row, _)| row != number) && !cells.is_empty() {
            if read(number as usize + 1, &cells, &styles)?.is_break() {
                return Ok(());
            }
            cells.clear();
            styles.clear();
        }
        let (Some((cell, style)), Some((row, column))) = (cell, position) else { return Ok(()) };
        number = row;
        text.clear();
        write_cell(&mut text, cell.get_value());
        room = room.checked_sub(text.len() as u64).ok_or_else(too_large)?;
        if !text.is_empty() && column < COLUMNS {
            if cells.len() > column as usize {
                return Err(broken("its cells are out of order"));
            }
            (cells.len()..column as usize).for_each(|_| cells.push_field(""));
            cells.push_field(&text);
            styles.resize(column as usize, None);
            styles.push(matches!(cell.get_value(), DataRef::Float(_)).then_some(style));
        }
    }
}

fn write_cell(text: &mut String, value: &DataRef) {
    let written = match value {
        DataRef::Empty => Ok(()),
        DataRef::SharedString(it) => text.write_str(it),
        DataRef::String(it) | DataRef::DateTimeIso(it) | DataRef::DurationIso(it) => {
            text.write_str(it)
        }
        DataRef::Int(it) => write!(text, "{it}"),
        DataRef::Bool(it) => write!(text, "{it}"),
        DataRef::Error(it) => write!(text, "{it}"),
        // Beyond 15 digits, a number cell has lost some, which an exponent makes plain.
        DataRef::Float(it) if it.abs() >= 1e15 => write!(text, "{it:E}"),
        // The shortest digits that give this number are those that were typed.
        DataRef::Float(it) => write!(text, "{it}").and_then(|()| {
            // 1.234 could be taken for thousands, and 1.2340 cannot.
            if super::number::decimals(text) == 3 { text.write_char('0') } else { Ok(()) }
        }),
        DataRef::DateTime(it) if (0.0..=LAST_DAY).contains(&it.as_f64()) => {
            let (year, month, day, hour, minute, second, _) = it.to_ymd_hms_milli();
            let time = format_args!("{hour:02}:{minute:02}:{second:02}");
            match it.as_f64() {
                ..1.0 => write!(text, "{time}"),
                days if days.fract() == 0.0 => write!(text, "{year}-{month:02}-{day:02}"),
                _ => write!(text, "{year}-{month:02}-{day:02} {time}"),
            }
        }
        DataRef::DateTime(it) => write!(text, "{}", it.as_f64()),
    };
    written.expect("a string takes whatever is written");
}
