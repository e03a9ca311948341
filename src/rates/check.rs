//! `smsluice rates check`

use std::io;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use catalogue::rates::{Column, DateOrder, Format};
use catalogue::sheet::title;

use super::Account;
use crate::config_file::ConfigFile;
use crate::output::{complain, printable};

#[derive(clap::Args)]
pub struct Options {
    /// The sheet, as CSV or XLSX
    #[arg(id = "sheet", value_name = "FILE")]
    file: PathBuf,
    /// Say which title a column has, like price="New rate"
    #[arg(long = "column", value_name = "COLUMN=TITLE", value_parser = column)]
    columns: Vec<(Column, String)>,
    /// The worksheet to read, if several have prices
    #[arg(long, value_name = "NAME")]
    worksheet: Option<String>,
    /// How to read 01/02/2027: day_first or month_first
    #[arg(long, value_name = "ORDER", value_parser = date_order)]
    date_order: Option<DateOrder>,
    #[command(flatten, next_help_heading = "With an account's settings")]
    account: Account,
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(options: &Options) -> Result<()> {
    let (mut format, mut currency) = (Format::default(), None);
    if let Some((side, name)) = options.account.named() {
        let (account, catalogue) = (side.account(&name), options.config.load()?.catalogue);
        let rates = rates::rates_of(&catalogue, &account);
        format = rates.ok_or_else(|| anyhow!("there is no {account}"))?.format.clone();
        currency = catalogue.routing().currency(account.side, &name);
    }
    format.columns.retain(|ours| options.columns.iter().all(|given| given.0 != ours.0));
    format.columns.extend(options.columns.iter().cloned());
    format.worksheet = options.worksheet.clone().or(format.worksheet);
    format.date_order = options.date_order.or(format.date_order);

    let sheet = rates::read(&super::read(&options.file)?, &format, currency);
    let name = printable(&options.file.to_string_lossy());
    let sheet = sheet.map_err(|fault| anyhow!("{name} {fault}"))?;
    sheet.write_csv(io::stdout().lock())?;
    sheet.notes.iter().for_each(|note| complain(format_args!("note: {note}")));
    if sheet.currency.is_none() {
        complain("note: it names no currency, so its account must have one");
    }
    Ok(())
}

fn column(text: &str) -> Result<(Column, String), String> {
    let (name, title) = text.split_once('=').ok_or("write it like price=Rate")?;
    Ok((Column::named(name).map_err(|fault| format!("{name:?} {fault}"))?, title.into()))
}

fn date_order(text: &str) -> Result<DateOrder, &'static str> {
    let order = DateOrder::ALL.into_iter().find(|(name, _)| title(name) == title(text));
    order.map(|it| it.1).ok_or("it must be day_first or month_first")
}
