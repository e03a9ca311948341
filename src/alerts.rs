//! `smsluice alerts`

use std::io::{self, Write};

use admin::alerts::{Active, Listing, PATH, Turn};
use anyhow::Result;

use crate::output::{counted, print_json, printable, table};
use crate::target::Target;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice alerts --history")]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Also list the last 200 times that one was raised or cleared
    #[arg(long)]
    history: bool,
    /// Print one JSON object, which has the history too
    #[arg(long)]
    json: bool,
}

pub async fn run(Options { target, history, json }: Options) -> Result<()> {
    let listing: Listing = target.client()?.get(PATH, &()).await?;
    if json {
        return print_json(&listing);
    }
    Ok(write!(io::stdout(), "{}", text(listing, history))?)
}

fn text(Listing { active, history, webhook }: Listing, with_history: bool) -> String {
    let row = |Active { alert, raised_at }| [raised_at, alert.kind, alert.subject, alert.summary];
    let mut text = match active.is_empty() {
        true => "No alert is raised.\n".into(),
        false => table(["SINCE", "ALERT", "SUBJECT", "SUMMARY"], active.into_iter().map(row)),
    };
    if with_history && !history.is_empty() {
        let row = |Turn { alert, state, time }| [time, state, alert.kind, alert.subject];
        text += "\n";
        text += &table(["TIME", "CHANGE", "ALERT", "SUBJECT"], history.into_iter().map(row));
    }
    if let Some(webhook) = webhook
        && let Some(error) = webhook.last_error
    {
        let unsent = counted(webhook.unsent as usize, "change");
        text += &format!("\nThe webhook has yet to take {unsent}: {}\n", printable(&error));
    }
    text
}
