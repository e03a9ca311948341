//! `smsluice rates`

mod check;
mod text;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use admin::rates::{
    self as api, Detail, Download, Import, Limit, Rollback, RolledBack, Sheet, SheetId, Side, Which,
};
use anyhow::{Result, anyhow, bail};

use crate::output::{print, printable};
use crate::target::Target;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a CSV or XLSX sheet as it is understood, as CSV. It needs no node and no configuration
    #[command(after_help = "Example: smsluice rates check january.xlsx")]
    Check(check::Options),
    /// Apply a sheet, or hold it if it changes too much
    #[command(after_help = "Example: smsluice rates import --supplier carrier january.xlsx")]
    Import {
        #[command(flatten)]
        common: Common,
        /// The sheet, as CSV or XLSX
        #[arg(id = "sheet", value_name = "FILE")]
        file: PathBuf,
    },
    /// List the sheets that have come in, and what became of each
    #[command(after_help = "Example: smsluice rates list --supplier carrier")]
    List {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        account: Account,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show why a sheet is held and what it would change, or print one of its files
    #[command(
        after_help = "Example: smsluice rates show --supplier carrier 7 --print new > held.csv"
    )]
    Show {
        #[command(flatten)]
        sheet: Numbered,
        /// How many changes to show, the gravest first
        #[arg(long, value_name = "COUNT", default_value_t = 20)]
        limit: usize,
        /// Print a whole file in place of the summary
        #[arg(long, value_name = "WHICH", ignore_case = true, conflicts_with = "json")]
        print: Option<Print>,
    },
    /// Apply a held sheet
    #[command(after_help = "Example: smsluice rates approve --supplier carrier 7")]
    Approve(Numbered),
    /// Drop a held sheet, and pass over its file from now on
    #[command(after_help = "Example: smsluice rates reject --supplier carrier 7")]
    Reject(Numbered),
    /// Put an earlier sheet's prices in force again
    #[command(after_help = "Example: smsluice rates rollback --supplier carrier")]
    Rollback {
        #[command(flatten)]
        common: Common,
        /// One of the last five, or 0 for no sheet at all [default: the one before that in force]
        #[arg(long, value_name = "VERSION")]
        to: Option<u64>,
    },
}

#[derive(clap::Args)]
#[group(id = "account", multiple = false)]
pub struct Account {
    /// The supplier whose costs these are
    #[arg(long, value_name = "NAME")]
    supplier: Option<String>,
    /// The customer whose prices these are
    #[arg(long, value_name = "NAME")]
    customer: Option<String>,
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    account: Account,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Numbered {
    #[command(flatten)]
    common: Common,
    /// The sheet's number, as the alert and `rates list` give it
    number: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Print {
    /// The held file, as it came
    New,
    /// The file in force
    Old,
    /// Every change, as CSV
    Difference,
}

impl Account {
    fn named(&self) -> Option<(Side, String)> {
        let supplier = self.supplier.clone().map(|name| (Side::Supplier, name));
        supplier.or(self.customer.clone().map(|name| (Side::Customer, name)))
    }

    fn required(&self) -> Result<(Side, String)> {
        self.named()
            .ok_or_else(|| anyhow!("say whose prices: add --supplier NAME or --customer NAME"))
    }
}

impl Numbered {
    fn id(&self) -> Result<SheetId> {
        let (side, name) = self.common.account.required()?;
        Ok(SheetId { side, name, number: self.number })
    }
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Check(options) => check::run(&options),
        Command::Import { common, file } => import(&common, &file).await,
        Command::List { target, account, json } => {
            let mut accounts: Vec<api::Account> = target.client()?.get(api::LIST, &()).await?;
            if let Some((side, name)) = account.named() {
                accounts.retain(|it| it.side == side && it.name == name);
            }
            print(json, &accounts, || text::list(&accounts))
        }
        Command::Show { sheet, print: Some(which), .. } => download(&sheet, which).await,
        Command::Show { sheet, limit, .. } => {
            let (id, client) = (sheet.id()?, sheet.common.target.client()?);
            let query = Both { one: &id, other: Limit { limit: Some(limit) } };
            let detail: Detail = client.get(api::SHEET, &query).await?;
            print(sheet.common.json, &detail, || text::detail(&id, &detail))
        }
        Command::Approve(sheet) => decide(&sheet, api::APPROVE).await,
        Command::Reject(sheet) => decide(&sheet, api::REJECT).await,
        Command::Rollback { common, to } => {
            let (side, name) = common.account.required()?;
            let account = side.account(&name);
            let request = Rollback { side, name, version: to };
            let done: RolledBack = common.target.client()?.post(api::ROLLBACK, &request).await?;
            print(common.json, &done, || text::rolled_back(&account, &done))
        }
    }
}

/// Two sets of query parameters as one.
#[derive(serde::Serialize)]
struct Both<A, B> {
    #[serde(flatten)]
    one: A,
    #[serde(flatten)]
    other: B,
}

async fn import(common: &Common, path: &Path) -> Result<()> {
    let ((side, name), bytes) = (common.account.required()?, read(path)?);
    let dated = jiff::Timestamp::try_from(path.metadata()?.modified()?)?;
    let file = path.file_name().unwrap_or_default().to_string_lossy().into();
    let query = Import { side, name: name.clone(), file, dated: Some(dated.to_string()) };
    let sheet: Sheet = common.target.client()?.upload(api::IMPORT, &query, bytes).await?;
    let id = SheetId { side, name, number: sheet.number };
    print(common.json, &sheet, || text::sheet(&id, &sheet))?;
    if sheet.version.is_none() {
        bail!("no price has changed; {}", text::next_steps(&id));
    }
    Ok(())
}

async fn decide(numbered: &Numbered, path: &str) -> Result<()> {
    let id = numbered.id()?;
    let sheet: Sheet = numbered.common.target.client()?.post(path, &id).await?;
    print(numbered.common.json, &sheet, || text::sheet(&id, &sheet))
}

async fn download(sheet: &Numbered, which: Print) -> Result<()> {
    let which = match which {
        Print::New => Which::New,
        Print::Old => Which::Old,
        Print::Difference => Which::Difference,
    };
    // A partner's file may hold what a terminal would act on.
    if !matches!(which, Which::Difference) && io::IsTerminal::is_terminal(&io::stdout()) {
        bail!("this prints a file as it came; send it to one, with > FILE");
    }
    let query = Both { one: sheet.id()?, other: Download { which } };
    let bytes = sheet.common.target.client()?.download(api::FILE, &query).await?;
    Ok(io::stdout().write_all(&bytes)?)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, name) = (Vec::new(), printable(&path.to_string_lossy()));
    File::open(path)
        .and_then(|file| file.take(rates::LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| anyhow!("cannot read {name}: {error}"))?;
    if bytes.len() > rates::LARGEST_FILE {
        bail!("{name} {}", rates::too_large());
    }
    Ok(bytes)
}
