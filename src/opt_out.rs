//! `smsluice opt-out`

use std::io::{self, Write};

use admin::routes::{Change, Handset, OPT_OUTS, OptOut};
use anyhow::Result;

use crate::output::{defuse, printable};
use crate::target::Target;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say whether a handset has opted out of a customer's messages
    #[command(after_help = "Example:\n  smsluice opt-out show acme +447700900123")]
    Show(Options),
    /// Opt a handset out, as its STOP would
    Add(Options),
    /// Opt a handset back in, as its START would
    Remove(Options),
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// The customer's name
    customer: String,
    /// The handset's number, with its country code
    number: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(command: Command) -> Result<()> {
    let (Options { target, customer, number, json }, opted_out) = match command {
        Command::Show(options) => (options, None),
        Command::Add(options) => (options, Some(true)),
        Command::Remove(options) => (options, Some(false)),
    };
    let client = target.client()?;
    let entry: OptOut = match opted_out {
        Some(opted_out) => client.post(OPT_OUTS, &Change { customer, number, opted_out }).await?,
        None => client.get(OPT_OUTS, &Handset { customer, number }).await?,
    };
    let line = if json { defuse(&serde_json::to_string(&entry)?) } else { sentence(&entry)? };
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn sentence(OptOut { customer, number, since, message_id, .. }: &OptOut) -> Result<String> {
    let Some(since) = *since else {
        return Ok(printable(&format!("{number} has not opted out of {customer}")));
    };
    let since = jiff::Timestamp::from_millisecond(since.try_into()?)?;
    let by = message_id.as_ref().map_or("an operator".into(), |id| format!("message {id}"));
    Ok(printable(&format!("{number} has opted out of {customer}, since {since:.0}, by {by}")))
}
