//! `smsluice audit`

use std::io::{self, Write};

use admin::audit::{AUDIT, Listing, Page};
use anyhow::Result;

use crate::output::{complain, print_json, printable, table};
use crate::target::Target;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice audit --limit 20")]
pub struct Options {
    #[command(flatten)]
    target: Target,

    /// How many changes to show, up to 1000
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,

    /// Only changes before the one with this id
    #[arg(long, value_name = "ID")]
    before: Option<String>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Options { target, limit, before, json }: Options) -> Result<()> {
    let (source, page) = (target.source().await?, Page { limit: Some(limit), before });
    let listing: Listing = source.get(AUDIT, &page, |archive| archive.audit(&page)).await?;
    if json {
        return print_json(&listing);
    }
    if let Some(next) = &listing.next {
        complain(format_args!("For earlier changes, add --before {}", printable(next)));
    }
    let rows =
        listing.entries.into_iter().rev().map(|it| {
            [it.at, it.role, it.from.unwrap_or(it.host), it.outcome, it.action, it.detail]
        });
    let titles = ["TIME", "ROLE", "FROM", "OUTCOME", "ACTION", "DETAIL"];
    Ok(write!(io::stdout(), "{}", table(titles, rows))?)
}
