//! Where an account's rate sheets come from, how they are written, and what is too great a change.

use std::time::Duration;

use crate::Folder;
use crate::error::Result;
use crate::reader::{Table, Value};
use crate::schema;
use crate::value::{self, DAY, SECOND, duration_up_to, integer};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rates {
    pub source: Option<Source>,
    pub format: Format,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub folder: Folder,
    /// In lower case. `*` stands for any text.
    pub files: Option<String>,
    /// The ending of the file that says a sheet is complete, in lower case.
    pub marker: Option<String>,
    pub poll: Duration,
}

/// What a sheet cannot say for itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Format {
    pub worksheet: Option<String>,
    pub columns: Vec<(Column, String)>,
    pub date_order: Option<DateOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Prefix,
    Mcc,
    Mnc,
    MccMnc,
    Country,
    Price,
    Currency,
    Effective,
    Status,
}

impl Column {
    pub const ALL: [(&str, Self); 9] = [
        ("prefix", Self::Prefix),
        ("mcc", Self::Mcc),
        ("mnc", Self::Mnc),
        ("mcc_mnc", Self::MccMnc),
        ("country", Self::Country),
        ("price", Self::Price),
        ("currency", Self::Currency),
        ("effective", Self::Effective),
        ("status", Self::Status),
    ];

    /// Ignores letter case and punctuation.
    pub fn named(name: &str) -> std::result::Result<Self, String> {
        let found =
            Self::ALL.iter().find(|it| crate::sheet::title(it.0) == crate::sheet::title(name));
        found.map(|it| it.1).ok_or_else(|| {
            format!("is no column; the columns are {}", Self::ALL.map(|it| it.0).join(", "))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    pub const ALL: [(&str, Self); 2] =
        [("day_first", Self::DayFirst), ("month_first", Self::MonthFirst)];
}

/// A sheet that passes any of these is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub max_row_change_percent: u32,
    /// Destinations that vanish or drop to zero.
    pub max_withdrawn: u32,
    pub max_price_factor: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_row_change_percent: 10, max_withdrawn: 500, max_price_factor: 5 }
    }
}

impl Rates {
    /// From a customer's or a supplier's table.
    pub(crate) fn read(account: &Table) -> Result<Self> {
        let (table, usual) = (account.table("rates", &schema::RATES)?, Limits::default());
        let limit = |key, least, usual| -> Result<u32> {
            Ok(table.optional(key, integer(least..=1_000_000_000))?.unwrap_or(usual))
        };
        Ok(Self {
            source: Source::read(&table)?,
            format: Format {
                worksheet: table.optional("worksheet", value::text)?.map(Into::into),
                columns: table.optional("columns", columns)?.unwrap_or_default(),
                date_order: table
                    .optional("date_order", |it| value::one_of(it, &DateOrder::ALL))?,
            },
            limits: Limits {
                max_row_change_percent: limit(
                    "max_row_change_percent",
                    0,
                    usual.max_row_change_percent,
                )?,
                max_withdrawn: limit("max_withdrawn", 0, usual.max_withdrawn)?,
                max_price_factor: limit("max_price_factor", 1, usual.max_price_factor)?,
            },
        })
    }
}

impl Source {
    fn read(table: &Table) -> Result<Option<Self>> {
        let Some(folder) = Folder::read(table)? else {
            let stray = ["files", "marker", "poll"].into_iter().find_map(|key| table.get(key));
            return stray.map_or(Ok(None), |it| {
                Err(it.place.error(r#"needs a folder to look in; add folder = "PATH""#))
            });
        };
        let marker = table.optional("marker", name_part(r#"".done""#))?;
        Ok(Some(Self {
            folder,
            files: table.optional("files", name_part(r#""rates-*.csv""#))?,
            marker: marker.map(|it| match it.trim_start_matches('*') {
                word if word.starts_with(char::is_alphanumeric) => format!(".{word}"),
                ending => ending.into(),
            }),
            poll: table.optional("poll", duration_up_to(DAY))?.unwrap_or(30 * SECOND),
        }))
    }
}

fn name_part(example: &'static str) -> impl Fn(&Value) -> Result<String> {
    move |value| match value::text(value)?.trim() {
        text if text.is_empty() || text.contains(['/', '?', '[']) => Err(value
            .place
            .error(format!("must be like {example}, with no folder and no wildcard but *"))),
        text => Ok(text.to_lowercase()),
    }
}

fn columns(value: &Value) -> Result<Vec<(Column, String)>> {
    let entries = value.entries().ok_or_else(|| {
        value.place.error(r#"must be a table, like { prefix = "Code", price = "New rate" }"#)
    })?;
    let column = |(name, title): (&str, Value)| {
        let column = Column::named(name).map_err(|fault| title.place.error(fault))?;
        Ok((column, value::text(&title)?.into()))
    };
    entries.into_iter().map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{CARRIER, load, refusal};

    fn table(keys: &str) -> String {
        format!("{CARRIER}[suppliers.carrier.rates]\n{keys}")
    }

    fn rates(keys: &str) -> Rates {
        load(&table(keys)).catalogue.supplier("carrier").unwrap().rates.clone()
    }

    #[test]
    fn a_folder_is_polled_twice_a_minute_under_the_usual_limits() {
        let Rates { source, limits, .. } = rates("folder = '/in'");
        assert_eq!(source.unwrap().poll, 30 * SECOND);
        assert_eq!((limits.max_row_change_percent, limits.max_withdrawn), (10, 500));
    }

    #[test]
    fn words_and_endings_may_be_spelt_freely() {
        for marker in ["OK", ".ok", "*.ok"] {
            let source = rates(&format!("folder = '/in'\nmarker = '{marker}'")).source;
            assert_eq!(source.unwrap().marker.unwrap(), ".ok");
        }
        let format = rates("date_order = 'Day-first'\ncolumns = { MCCMNC = 'Net' }").format;
        assert_eq!(format.date_order, Some(DateOrder::DayFirst));
        assert_eq!(format.columns, [(Column::MccMnc, "Net".into())]);
    }

    #[test]
    fn a_key_that_would_do_nothing_is_refused() {
        assert!(refusal(&table("poll = '1m'")).contains("rates.poll: needs a folder"));
        assert!(refusal(&table("columns.rate = 'R'")).contains("columns.rate: is no column"));
    }
}
