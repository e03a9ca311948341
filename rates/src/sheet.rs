//! A rate sheet as it was understood.

use std::io;

use catalogue::sheet::{Fault, inert};
use money::{Amount, Currency, Money};
use prices::{Book, Destination, Kind, Row};
use stream::Timestamp;

#[derive(Debug, Default)]
pub struct Sheet {
    /// `None` if neither it nor its account names one.
    pub currency: Option<Currency>,
    /// What was done to it that its sender may not expect.
    pub notes: Vec<String>,
    /// In the file's order, without repeats.
    pub(crate) lines: Vec<Line>,
    /// Whether its last line had no end.
    pub(crate) is_open: bool,
    /// Whether that line ends in a digit, which more may have followed.
    pub(crate) stops_in_number: bool,
    countries: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    pub destination: Destination,
    pub amount: Amount,
    pub from: Option<Timestamp>,
    pub row: usize,
    pub country: Option<u32>,
}

impl Sheet {
    /// A country's rows mostly follow one another.
    pub(crate) fn intern(&mut self, country: Option<&str>) -> Option<u32> {
        let country = country?.trim();
        if self.countries.last().is_none_or(|last| last != country) {
            self.countries.push(country.into());
        }
        Some(self.countries.len() as u32 - 1)
    }

    pub(crate) fn of(book: &Book) -> Self {
        let line = |Row { destination, price, from }| Line {
            destination,
            amount: price.amount,
            from,
            row: 0,
            country: None,
        };
        Self {
            currency: Some(book.currency()),
            lines: book.rows().map(line).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn rows(&self) -> Result<Vec<Row>, Fault> {
        let currency = self.currency.ok_or_else(|| {
            Fault::of_file(
                "names no currency; add a Currency column, or give the account a currency",
            )
        })?;
        let row = |&Line { destination, amount, from, .. }| Row {
            destination,
            price: Money { amount, currency },
            from,
        };
        Ok(self.lines.iter().map(row).collect())
    }

    /// As if there had been no prices before it.
    pub(crate) fn book(&self, now: Timestamp) -> Result<Book, Fault> {
        Book::build(&self.rows()?, None, now).map_err(|unfit| Fault {
            row: unfit.row.map(|index| self.lines[index].row),
            cause: unfit.fault,
        })
    }

    /// With only the columns that it has a use for. Read again, it gives the same prices.
    pub fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let is_network = |line: &Line| matches!(line.destination.kind(), Kind::Network { .. });
        let has_networks = self.lines.iter().any(is_network);
        let columns = [
            ("Prefix", !self.lines.iter().all(is_network)),
            ("MCC", has_networks),
            ("MNC", has_networks),
            ("Country", !self.countries.is_empty()),
            ("Price", true),
            ("Currency", self.currency.is_some()),
            ("Effective", self.lines.iter().any(|line| line.from.is_some())),
        ];
        let countries =
            Vec::from_iter(self.countries.iter().map(|it| String::from_iter(inert(it))));
        let mut out = csv::Writer::from_writer(out);
        let mut write = |cells: [&str; 7]| {
            let used = cells.into_iter().zip(columns).filter(|(_, (_, is_used))| *is_used);
            out.write_record(used.map(|(cell, _)| cell)).map_err(as_io)
        };
        write(columns.map(|(title, _)| title))?;
        for line in &self.lines {
            let [prefix, mcc, mnc] = places(line.destination);
            let country = line.country.map_or("", |it| &countries[it as usize]);
            let currency = self.currency.as_ref().map_or("", Currency::as_str);
            let (price, from) = (line.amount.to_string(), moment(line.from));
            write([&prefix, &mcc, &mnc, country, &price, currency, &from])?;
        }
        out.flush()
    }
}

/// Keeps the kind, by which a closed pipe is known.
pub(crate) fn as_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// The cells Prefix, MCC and MNC. A prefix has no plus, which would start a formula.
pub(crate) fn places(destination: Destination) -> [String; 3] {
    match destination.kind() {
        Kind::Any => ["*".into(), String::new(), String::new()],
        Kind::Prefix(digits) => [digits, String::new(), String::new()],
        Kind::Network { mcc, mnc } => {
            [String::new(), format!("{mcc:03}"), mnc.map_or("*".into(), |it| format!("{it:02}"))]
        }
    }
}

pub(crate) fn moment(at: Option<Timestamp>) -> String {
    let at = at.and_then(|it| jiff::Timestamp::from_millisecond(it.0.try_into().ok()?).ok());
    at.map(|it| format!("{it:.0}")).unwrap_or_default()
}
