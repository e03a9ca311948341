//! `smsluice queue`

mod job;
mod text;

use std::io::{self, Write};
use std::time::Duration;

use admin::Client;
use admin::queues::{Filter, Listing};
use anyhow::{Result, bail};
use catalogue::Lane;
use humantime::parse_duration;

use crate::output::{defuse, printable};
use crate::target::Target;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what waits for each supplier, with pauses, moves and purges
    #[command(after_help = "Example:\n  smsluice queue list --supplier carrier --older-than 1h")]
    List {
        #[command(flatten)]
        common: Common,

        /// Show the receipts and MOs that wait for customers instead
        #[arg(long, conflicts_with_all = ["supplier", "lane"])]
        mailboxes: bool,
    },
    /// Stop sending, by supplier, customer or lane. Messages are still accepted, and still expire
    Pause(Common),
    /// End the pauses that lie within the filters
    Resume(Common),
    /// Give waiting messages to another supplier
    Move {
        /// The supplier that gets them
        #[arg(long, value_name = "SUPPLIER")]
        to: String,

        #[command(flatten)]
        options: job::Options,
    },
    /// Delete waiting messages. Each gets its receipt
    Purge(job::Options),
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    target: Target,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Only this supplier's queues
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    supplier: Option<String>,

    /// Only this customer's messages
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    customer: Option<String>,

    /// Only this lane: high, normal or bulk
    #[arg(long, help_heading = "Filters")]
    lane: Option<Lane>,

    /// Only destinations that start with these digits (not for pause or resume)
    #[arg(long, value_name = "DIGITS", help_heading = "Filters")]
    prefix: Option<String>,

    /// Only messages accepted at least this long ago, such as 2h (not for pause or resume)
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Filters")]
    older_than: Option<Duration>,

    /// Only messages accepted at most this long ago (not for pause or resume)
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Filters")]
    newer_than: Option<Duration>,
}

impl Common {
    fn client(&self) -> Result<Client> {
        self.target.client()
    }

    fn filter(&self) -> Filter {
        let millis = |age: Duration| age.as_millis().try_into().unwrap_or(u64::MAX);
        Filter {
            supplier: self.supplier.clone(),
            customer: self.customer.clone(),
            lane: self.lane.map(|lane| lane.to_string()),
            prefix: self.prefix.clone(),
            older_than_ms: self.older_than.map(millis),
            newer_than_ms: self.newer_than.map(millis),
            as_of: None,
        }
    }

    fn print(&self, json: serde_json::Value, text: String) -> Result<()> {
        let output = if self.json { defuse(&json.to_string()) + "\n" } else { text };
        Ok(write!(io::stdout(), "{output}")?)
    }
}

pub async fn run(Options { action }: Options) -> Result<()> {
    let (common, listing, text): (_, _, fn(&Listing) -> String) = match &action {
        Action::List { common, mailboxes } => {
            let path = if *mailboxes { "/api/mailboxes" } else { "/api/queues" };
            let listing = list(&common.client()?, path, common.filter()).await?;
            (common, listing, if *mailboxes { text::mailboxes } else { text::queues })
        }
        Action::Pause(common) | Action::Resume(common) => {
            let is_pause = matches!(action, Action::Pause(_));
            let path = if is_pause { "/api/queues/pause" } else { "/api/queues/resume" };
            (common, common.client()?.post(path, &common.filter()).await?, text::pauses)
        }
        Action::Move { to, options } => return job::run(options, Some(to)).await,
        Action::Purge(options) => return job::run(options, None).await,
    };
    if common.json || listing.unanswered.is_empty() || !listing.is_empty() {
        common.print(serde_json::to_value(&listing)?, text(&listing))?;
    }
    check_answered(&listing)
}

async fn list(client: &Client, path: &str, mut filter: Filter) -> Result<Listing> {
    loop {
        let listing: Listing = client.get(path, &filter).await?;
        if !listing.is_counting {
            return Ok(listing);
        }
        if filter.as_of.replace(listing.as_of).is_none() {
            crate::output::complain(
                "Still counting: a prefix or an age means reading each message.",
            );
        }
    }
}

fn check_answered(listing: &Listing) -> Result<()> {
    if !listing.unanswered.is_empty() {
        let names = printable(&listing.unanswered.join(", "));
        bail!("no answer from the queues of {names}; `smsluice status` shows whether they run");
    }
    Ok(())
}
