//! A table's rows, one by one, into a sheet.

use catalogue::rates::Format;
use catalogue::sheet::{self, Fault, shown, starts_like_number};
use csv::StringRecord;
use foldhash::HashMap;
use jiff::tz::Offset;
use money::{Amount, Currency, DECIMALS};
use prices::{Destination, MAX_ROWS};

use super::currency::{self, Mark, Mentions};
use super::date::{self, Effective};
use super::doubt::{Doubt, Reading, Way};
use super::number::{self, Price};
use super::repeats::{by_network, drop_repeats};
use super::titles::{self, Titles};
use super::{destination, remark};
use crate::sheet::{Line, Sheet, moment};

const CUT_SHORT: &str = "is the last, and seems to be cut short; wait for the whole file, or end \
                         the line if it is whole";

pub(super) struct Table {
    titles: Titles,
    format: Format,
    account_currency: Option<Currency>,
    /// `None` in a workbook.
    separator: Option<u8>,
    rows_seen: usize,
    sheet: Sheet,
    currencies: Mentions,
    /// Those named around the table, which count only if the table names none.
    currencies_around: Vec<(Mark, usize)>,
    zone: Option<Offset>,
    /// The date that a row above the table gives to all.
    effective: Effective,
    /// Rows mostly share their date.
    last_date: (String, Reading<Effective>),
    prices: Doubt<Amount>,
    dates: Doubt<Effective>,
    has_comma_price: bool,
    /// Whether all rows so far had the same number of cells, and of decimals.
    shape: Option<(Option<usize>, Option<usize>)>,
    /// For a sheet that has both prefixes and networks.
    networks_of: HashMap<Destination, Destination>,
    networks: Vec<(usize, Vec<Destination>)>,
    shares_prefixes: bool,
    rounded: Option<usize>,
    withdrawn: Vec<usize>,
    /// A heading among the prices that seems to withdraw those below it.
    heading: Option<String>,
    /// Whether all area codes so far start with their country's code.
    areas_are_whole: Option<bool>,
}

impl Table {
    pub fn new(
        titles: Titles,
        format: &Format,
        account_currency: Option<Currency>,
        separator: Option<u8>,
    ) -> Self {
        let zone = titles.of_dates().find_map(date::zone_in);
        Self {
            zone,
            titles,
            format: format.clone(),
            account_currency,
            separator,
            rows_seen: 0,
            sheet: Sheet::default(),
            currencies: Mentions::default(),
            currencies_around: Vec::new(),
            effective: None,
            last_date: (String::new(), Reading::Plain(None)),
            prices: Doubt::default(),
            dates: Doubt::default(),
            has_comma_price: false,
            shape: None,
            networks_of: HashMap::default(),
            networks: Vec::new(),
            shares_prefixes: false,
            rounded: None,
            withdrawn: Vec::new(),
            heading: None,
            areas_are_whole: None,
        }
    }

    /// Takes every row from the top. One is open if the file ends inside it.
    pub fn add(&mut self, row: usize, cells: &StringRecord, is_open: bool) -> Result<(), Fault> {
        self.rows_seen += 1;
        self.sheet.is_open = is_open;
        self.sheet.stops_in_number = is_open && cells.as_slice().ends_with(char::is_numeric);
        if self.rows_seen == self.titles.depth + 1 {
            self.price_titles(row, cells)
        } else if self.rows_seen <= self.titles.depth
            || sheet::is_comment(cells)
            || remark::is_summary(cells)
        {
            self.remark(row, cells)
        } else if cells.as_slice().trim().is_empty() {
            Ok(())
        } else if is_open && self.is_cut_short(cells) {
            Err(Fault::at(row, CUT_SHORT))
        } else {
            match self.data(row, cells) {
                Err(_) if self.is_remark(cells) => self.remark(row, cells),
                Err(fault) if is_open => Err(Fault {
                    cause: format!("{} (the file may be cut short)", fault.cause),
                    ..fault
                }),
                outcome => outcome,
            }
        }
    }

    /// Takes the number format of a workbook's price, like `[$€-407] 0.0000`.
    pub fn price_format(&mut self, row: usize, code: &str) {
        self.currencies_around.extend(currency::of_format(code).map(|mark| (mark, row)));
    }

    fn price_titles(&mut self, row: usize, cells: &StringRecord) -> Result<(), Fault> {
        let (at, title) = (|cause| Fault::at(row, cause), &cells[self.titles.price]);
        check_is_legible(title).and_then(|()| remark::check_is_not_bulk(title)).map_err(at)?;
        let mut unit = currency::words(cell(cells, self.titles.currency));
        unit.try_for_each(currency::check_is_not_cents).map_err(at)?;
        for word in titles::words(title) {
            currency::check_is_not_cents(&word).map_err(at)?;
            Mark::of_word(&word).map_or(Ok(()), |mark| self.currencies.note(mark, row))?;
        }
        Ok(())
    }

    fn remark(&mut self, row: usize, cells: &StringRecord) -> Result<(), Fault> {
        let at = |cause| Fault::at(row, cause);
        let named = remark::currencies(cells, self.titles.price).map_err(at)?;
        self.currencies_around.extend(named.into_iter().map(|mark| (mark, row)));
        if !self.sheet.lines.is_empty() {
            return self.interruption(row, cells);
        }
        self.zone = self.zone.or_else(|| remark::zone(cells));
        if self.titles.effective.is_none() {
            let stated = remark::effective(cells, self.zone(), self.format.date_order);
            self.effective = stated.map_err(at)?.or(self.effective);
        }
        Ok(())
    }

    /// A remark below some prices may start a table that means something else.
    fn interruption(&mut self, row: usize, cells: &StringRecord) -> Result<(), Fault> {
        self.heading = self.heading.take().or_else(|| remark::withdrawing_heading(cells));
        match self.titles.again(cells, &self.format, self.account_currency) {
            Some(again) if again.layout() == self.titles.layout() => self.price_titles(row, cells),
            Some(_) => Err(Fault::at(row, "starts a table with other columns; keep one table")),
            None => Ok(()),
        }
    }

    fn zone(&self) -> Offset {
        self.zone.unwrap_or(Offset::UTC)
    }

    fn places<'a>(&self, cells: &'a StringRecord) -> [&'a str; 4] {
        let Titles { prefix, mcc, mnc, mcc_mnc, .. } = self.titles;
        [prefix, mcc, mnc, mcc_mnc].map(|column| cell(cells, column))
    }

    /// Whether a row that gave no price was never meant to.
    fn is_remark(&self, cells: &StringRecord) -> bool {
        let price = sheet::cell(cells, self.titles.price);
        let has_price = currency::split(price).is_some_and(|it| number::read(it.0).is_some());
        let is_place = |cell: &str| starts_like_number(cell) || cell.starts_with(['#', '*']);
        let has_words = |cell: &str| cell.chars().filter(|c| c.is_alphabetic()).count() > 3;
        let mut filled = cells.iter().map(str::trim).filter(|it| !it.is_empty());
        let first = filled.next().unwrap_or("");
        let places = self.places(cells);
        filled.next().is_none() && (has_words(first) || first.starts_with('*'))
            || !has_price && !places.into_iter().any(is_place)
    }

    fn is_cut_short(&self, cells: &StringRecord) -> bool {
        let Some((width, decimals)) = self.shape else { return false };
        let price = sheet::cell(cells, self.titles.price);
        let ends_in_price = cells.len() == self.titles.price + 1;
        // Two or three rows may have as many decimals by chance.
        let decimals = decimals.filter(|_| ends_in_price && self.sheet.lines.len() >= 10);
        let is_short = width.is_some_and(|it| cells.len() < it)
            || decimals.is_some_and(|it| number::decimals(price) < it)
            || ends_in_price && price.ends_with(['.', ',']);
        is_short && !self.is_remark(cells)
    }

    fn data(&mut self, row: usize, cells: &StringRecord) -> Result<(), Fault> {
        let at = |cause: String| Fault::at(row, cause);
        let typed = sheet::cell(cells, self.titles.price);
        let (destinations, networks) = self.destinations(cells).map_err(at)?;
        self.check_width(cells).map_err(at)?;
        let statuses = self.titles.statuses.iter().map(|it| sheet::cell(cells, *it));
        if statuses.chain([typed]).any(remark::is_withdrawn) {
            self.withdrawn.push(row);
            return Ok(());
        }
        if let Some(heading) = &self.heading {
            return Err(at(format!(
                "has a price, but is below the heading {heading}; remove the row, or the heading"
            )));
        }
        if self.sheet.lines.is_empty() {
            cells.iter().try_for_each(remark::check_is_not_bulk).map_err(at)?;
        }
        let (price, sign) = price(typed).map_err(at)?;
        let date = self.date(cells).map_err(at)?;
        let currency = cell(cells, self.titles.currency);
        let named = Some(currency).filter(|it| !it.is_empty()).map(|it| {
            check_is_legible(it).and_then(|()| currency::check_is_not_cents(it))?;
            Mark::of_cell(it).ok_or_else(|| format!("{} must be a currency, like EUR", shown(it)))
        });
        for mark in named.transpose().map_err(at)?.into_iter().chain(sign) {
            self.currencies.note(mark, row)?;
        }
        if self.sheet.lines.len() + destinations.len() > MAX_ROWS {
            return Err(Fault::of_file(format!("has over {MAX_ROWS} prices")));
        }

        let shape = self.shape.get_or_insert((Some(cells.len()), Some(number::decimals(typed))));
        shape.0.take_if(|it| *it != cells.len());
        shape.1.take_if(|it| *it != number::decimals(typed));
        self.has_comma_price |= typed.contains(',');
        self.rounded = self.rounded.or(price.first().is_rounded.then_some(row));
        let price = match price {
            Reading::Plain(it) => Reading::Plain(it.amount),
            Reading::Only(way, it) => Reading::Only(way, it.amount),
            Reading::Either(first, second) => Reading::Either(first.amount, second.amount),
        };
        let country = self.sheet.intern(self.titles.country.and_then(|it| cells.get(it)));
        if !networks.is_empty() {
            self.note_networks(&destinations, networks);
        }
        for destination in destinations {
            let line = self.sheet.lines.len();
            let amount = self.prices.note(price, line, row, typed);
            let from = self.dates.note(date, line, row, &self.last_date.0).or(self.effective);
            self.sheet.lines.push(Line { destination, amount, from, row, country });
        }
        Ok(())
    }

    /// What the row prices and, if that is prefixes, the networks that it says they belong to.
    fn destinations(
        &mut self,
        cells: &StringRecord,
    ) -> Result<(Vec<Destination>, Vec<Destination>), String> {
        let [prefix, mcc, mnc, both] = self.places(cells);
        let (mut prefixes, mut networks) = (Vec::new(), Vec::new());
        match (cell(cells, self.titles.calling_code), cell(cells, self.titles.area_code)) {
            (code, "" | "-" | "*") => destination::prefixes(prefix, code, &mut prefixes)?,
            (_, areas) => {
                let are_whole = destination::joined_prefixes(prefix, areas, &mut prefixes)?;
                *self.areas_are_whole.get_or_insert(true) &= are_whole;
            }
        }
        let read = match (mcc, mnc, both) {
            ("", "", "") => Ok(()),
            (_, "", both) if !both.is_empty() => destination::joined_networks(both, &mut networks),
            ("", _, both) if !both.is_empty() => destination::joined_networks(both, &mut networks),
            (mcc, mnc, _) => destination::networks(mcc, mnc, &mut networks),
        };
        if !prefixes.is_empty() {
            // Beside a prefix, a network is only a remark until prefixes prove to be shared.
            return Ok((prefixes, read.map(|()| networks).unwrap_or_default()));
        }
        read?;
        match networks.is_empty() {
            true => Err("has a price but no prefix or MCC; add it, or remove the row".into()),
            false => Ok((networks, Vec::new())),
        }
    }

    fn note_networks(&mut self, prefixes: &[Destination], networks: Vec<Destination>) {
        let known = self.networks_of.entry(prefixes[0]).or_insert(networks[0]);
        self.shares_prefixes |= *known != networks[0];
        self.networks.push((self.sheet.lines.len(), networks));
    }

    /// A separator inside a cell shifts all that follow it.
    fn check_width(&self, cells: &StringRecord) -> Result<(), String> {
        let (width, price) = (self.titles.cells.len(), self.titles.price);
        let Some(separator) = self.separator.filter(|_| cells.len() > width) else { return Ok(()) };
        let is_split =
            [price, price + 1].iter().all(|at| number::is_digits(sheet::cell(cells, *at)));
        if is_split && separator == b',' {
            let price = format!("{},{}", &cells[price], &cells[price + 1]);
            Err(format!("{} is cut in two by its comma; write a point, or quote it", shown(&price)))
        } else if cells.iter().skip(width).any(|it| !it.trim().is_empty()) {
            let separator = char::from(separator);
            Err(format!(
                "has more cells than there are titles; quote any that holds a {separator:?}"
            ))
        } else {
            Ok(())
        }
    }

    fn date(&mut self, cells: &StringRecord) -> Result<Reading<Effective>, String> {
        let (day, time) = (cell(cells, self.titles.effective), cell(cells, self.titles.time));
        let both = (!time.is_empty() && !day.is_empty()).then(|| format!("{day} {time}"));
        let text = both.as_deref().unwrap_or(day);
        if self.last_date.0 != text {
            let date = date::read(text, self.zone(), self.format.date_order)
                .ok_or_else(|| date::fault(text))?;
            self.last_date = (text.into(), date);
        }
        Ok(self.last_date.1)
    }

    pub fn finish(mut self) -> Result<Sheet, Fault> {
        if let Some(at) = self.titles.area_code.filter(|_| self.areas_are_whole == Some(true)) {
            return Err(Fault::of_file(format!(
                "has area codes that all start with their country code; if they are whole \
                 prefixes, say so: columns = {{ prefix = {} }}",
                shown(&self.titles.cells[at])
            )));
        }
        let lines = &mut self.sheet.lines;
        // Where commas part the cells, a point is a decimal point.
        let is_english = self.separator.is_none_or(|it| it == b',') && !self.has_comma_price;
        for (line, amount) in self.prices.settle(is_english.then_some(Way::First), number::DOUBT)? {
            lines[line].amount = amount;
        }
        for (line, from) in self.dates.settle(None, date::DOUBT)? {
            lines[line].from = from;
        }
        if let Some(line) = lines.iter().find(|it| !it.amount.can_price_a_part()) {
            return Err(Fault::at(line.row, format!("{} is too much for a price", line.amount)));
        }
        if self.shares_prefixes {
            *lines = by_network(lines, self.networks)?;
            self.sheet.notes.push("networks share prefixes, so prices go by MCC and MNC".into());
        }
        drop_repeats(lines)?;
        if lines.is_empty() {
            return Err(Fault::of_file("has no prices below its titles"));
        }
        if self.zone.is_none() && lines.iter().any(|it| it.from.is_some()) {
            self.sheet.notes.extend(self.titles.on_zone().map(|title| {
                format!(
                    "dates are read as UTC despite {}; name an offset in their title, like UTC+8",
                    shown(title)
                )
            }));
        }
        let is_ours = |it: &(Mark, _)| self.account_currency.is_some_and(|ours| it.0.allows(ours));
        if self.currencies.is_empty() && !self.currencies_around.iter().any(is_ours) {
            for (mark, row) in self.currencies_around {
                self.currencies.note(mark, row)?;
            }
        }
        self.sheet.currency = self.currencies.settle(self.account_currency)?;
        self.sheet.notes.extend(
            self.rounded.map(|row| {
                format!("prices are rounded to {DECIMALS} decimals, first in row {row}")
            }),
        );
        self.sheet.notes.extend(self.withdrawn.first().map(|row| {
            let count = self.withdrawn.len();
            format!("rows marked as closed or removed are left out: {count}, first row {row}")
        }));
        self.sheet.notes.extend(self.effective.map(|from| {
            format!("a row above the table makes its prices take effect at {}", moment(Some(from)))
        }));
        Ok(self.sheet)
    }
}

fn cell(cells: &StringRecord, column: Option<usize>) -> &str {
    column.map_or("", |at| sheet::cell(cells, at))
}

fn price(cell: &str) -> Result<(Reading<Price>, Option<Mark>), String> {
    if cell.is_empty() {
        return Err("has no price; add one, or remove the row to withdraw its destination".into());
    }
    let price = currency::split(cell).and_then(|(it, mark)| Some((number::read(it)?, mark)));
    price.ok_or_else(|| {
        let mend = "must be a price, like 0.0315; to withdraw its destination, remove the row";
        check_is_legible(cell).err().unwrap_or_else(|| format!("{} {mend}", shown(cell)))
    })
}

/// A currency's sign is the first thing that another encoding garbles.
fn check_is_legible(cell: &str) -> Result<(), String> {
    match cell.contains(char::REPLACEMENT_CHARACTER) {
        true => Err(format!("{} is garbled; save the file as CSV in UTF-8", shown(cell))),
        false => Ok(()),
    }
}
