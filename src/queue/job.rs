//! A move or a purge: count, ask, start and follow.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use admin::Client;
use admin::queues::{Filter, Job, Listing, Order, Started};
use anyhow::{Result, anyhow, bail};
use serde_json::json;

use super::{Common, check_answered, list, text};
use crate::output::{complain, counted, printable};

const POLL: Duration = Duration::from_millis(200);
/// Between two lines of progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,

    /// Take every message of every supplier. Needed when there is no filter
    #[arg(long)]
    all: bool,

    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

/// Without a supplier to move `to`, it is a purge.
pub async fn run(Options { common, all, yes }: &Options, to: Option<&String>) -> Result<()> {
    let (verb, past) = if to.is_some() { ("move", "Moved") } else { ("purge", "Purged") };
    let filter = common.filter();
    if filter.selects_all() && !all {
        bail!("with no filter this would {verb} every message; give a filter, or --all");
    }
    let client = common.client()?;
    if let Some(to) = to {
        if filter.supplier.as_ref() == Some(to) {
            bail!("--supplier and --to are the same");
        }
        // A misspelt name is refused before anything is counted or asked.
        list(&client, "/api/queues", Filter { supplier: Some(to.clone()), ..Filter::default() })
            .await?;
    }
    let mut listing = list(&client, "/api/queues", filter.clone()).await?;
    listing.queues.retain(|queue| Some(&queue.supplier) != to);
    check_answered(&listing)?;
    let count: u64 = listing.queues.iter().map(|queue| queue.depth.total()).sum();
    let target = to.map(|to| format!(" to {}", printable(to))).unwrap_or_default();

    let mut jobs = Vec::new();
    if count > 0 {
        let (table, messages) = (text::depths(&listing), counted(count as usize, "message"));
        complain(format_args!(
            "{table}\nThis will {verb} {messages}{target}, less any being sent."
        ));
        if !yes {
            confirm(if filter.selects_all() { format!("{verb} all") } else { "yes".into() })?;
        }
        let filter = Filter { as_of: Some(listing.as_of), ..filter };
        let order = Order { filter, all: *all, to: to.cloned() };
        let started = client.post(&format!("/api/queues/{verb}"), &order).await?;
        jobs = follow(&client, &started, past, count).await.map_err(|error| {
            anyhow!("{error}; the {verb} goes on by itself, as `smsluice queue list` shows")
        })?;
    }
    let (done, skipped) = (sum(&jobs, |job| job.done), sum(&jobs, |job| job.skipped));
    let mut summary = format!("{past} {}{target}.", counted(done as usize, "message"));
    if skipped > 0 {
        summary += &format!(" Left {skipped} being sent or partly sent.");
    }
    let json = json!({ "counted": count, "done": done, "skipped": skipped, "jobs": jobs });
    common.print(json, summary + "\n")
}

fn confirm(word: String) -> Result<()> {
    if !io::stdin().is_terminal() {
        bail!("nothing was done, as there is no terminal to ask on; add --yes");
    }
    write!(io::stderr(), "Type \"{word}\" to go on: ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !answer.trim().eq_ignore_ascii_case(&word) {
        bail!("nothing was done");
    }
    Ok(())
}

async fn follow(client: &Client, started: &Started, past: &str, count: u64) -> Result<Vec<Job>> {
    let (mut ended, mut shown_at) = (Vec::new(), Instant::now());
    let mut suppliers = started.suppliers.clone();
    while !suppliers.is_empty() {
        tokio::time::sleep(POLL).await;
        let supplier = (suppliers.len() == 1).then(|| suppliers[0].clone());
        let Listing { mut jobs, unanswered, .. } =
            client.get("/api/queues", &Filter { supplier, ..Filter::default() }).await?;
        jobs.retain(|job| job.id == started.id && suppliers.contains(&job.supplier));
        ended.extend(jobs.extract_if(.., |job| job.has_ended));
        // A task that is moving to another node takes its job along.
        suppliers
            .retain(|it| unanswered.contains(it) || jobs.iter().any(|job| job.supplier == *it));
        if !suppliers.is_empty() && shown_at.elapsed() >= PROGRESS_INTERVAL {
            shown_at = Instant::now();
            let done = sum(&ended, |job| job.done) + sum(&jobs, |job| job.done);
            match suppliers.iter().find(|it| unanswered.contains(it)) {
                Some(silent) => complain(format_args!("Waiting for {}", printable(silent))),
                None => complain(format_args!("{past} {done} of {count}")),
            }
        }
    }
    Ok(ended)
}

fn sum(jobs: &[Job], figure: impl Fn(&Job) -> u64) -> u64 {
    jobs.iter().map(figure).sum()
}
