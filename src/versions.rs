//! `smsluice apply`, `history` and `rollback`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use admin::versions::{self, Act, Changes, Edit, Outcome, Versions};
use admin::{Archive, Client, ClientError};
use anyhow::{Result, anyhow};
use catalogue::Config;
use cluster::{Memo, Site};
use tokio::task::block_in_place;

use crate::output::{complain, counted, print_json, printable, table};
use crate::target::{Remote, Source, Target};
use crate::{config_file, node_user};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice apply new.toml --dry-run")]
pub struct Apply {
    /// The file whose customers, suppliers and routes are to be published
    file: PathBuf,

    /// The file that says where the cluster is [default: smsluice.toml if it exists, or else FILE]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    manner: Manner,

    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice history 3")]
pub struct History {
    /// Show what this version changed
    version: Option<u64>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice rollback 3 --dry-run")]
pub struct Rollback {
    /// The version to go back to [default: the one before the current one]
    version: Option<u64>,

    #[command(flatten)]
    manner: Manner,

    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Manner {
    /// Show the difference, and publish nothing
    #[arg(long)]
    dry_run: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn apply(Apply { file, config, manner, remote }: Apply) -> Result<()> {
    let new = Config::load(&file)?;
    for warning in &new.warnings {
        complain(format_args!("warning: {warning}"));
    }
    let outcome = match remote.client()? {
        Some(client) => send(&client, &new, &manner).await.map_err(Into::into),
        None => {
            let usual = Some(Path::new(config_file::DEFAULT)).filter(|path| path.exists());
            let own = config.as_deref().or(usual).map(Config::load).transpose()?;
            apply_here(own.as_ref().unwrap_or(&new), &new, &manner).await
        }
    };
    let failed = |why: &dyn std::fmt::Display| anyhow!("cannot apply {}: {why}", file.display());
    let outcome = outcome.map_err(|error| failed(&error))?;
    match outcome.errors.first() {
        Some(error) if error.key.is_empty() => Err(failed(&error.message)),
        Some(error) => Err(failed(&format_args!("{}: {}", error.key, error.message))),
        None => manner.report(outcome),
    }
}

async fn send(client: &Client, new: &Config, manner: &Manner) -> Result<Outcome, ClientError> {
    let path = if manner.dry_run { versions::CHECK } else { versions::CATALOGUE };
    client.post(path, &Edit { text: new.draft.to_send(), parent: None }).await
}

/// To the cluster or data folder of `own`.
async fn apply_here(own: &Config, new: &Config, manner: &Manner) -> Result<Outcome> {
    let (site, memo) = (Site::to_read(own)?, Memo::read(&own.node.data_dir));
    warn_of_place(&site, memo.as_ref(), own, new);
    let by_node = match Source::beside(own).await? {
        Source::Node(client) => Some(send(&client, new, manner).await),
        Source::Boards(_) => None,
    };
    let outcome = match by_node.filter(|sent| !names_new_folder(sent)) {
        Some(sent) => sent?,
        None => {
            manner.check_user(own)?;
            block_in_place(|| Archive::new(&site).apply(&new.draft, manner.act()))?
        }
    };
    // A running node would see that its file is in step, but a stopped one must be told. That
    // takes knowing how the node reads the file, and its environment may not be ours.
    if let Some(mut memo) = Memo::read(&own.node.data_dir).filter(|memo| memo.is_about(own))
        && !manner.dry_run
        && !own.draft.uses_environment()
        && node_user::check(&own.node.data_dir).is_ok()
        && own.draft.document(&site.key) == new.draft.document(&site.key)
    {
        memo.in_step_with = u64::from_str_radix(&outcome.id, 16).ok();
        memo.write(&own.node.data_dir);
    }
    Ok(outcome)
}

/// A token is not enough to point a node at its own disk, but the key, which we have here, is.
fn names_new_folder(sent: &Result<Outcome, ClientError>) -> bool {
    let key = match sent {
        Ok(outcome) => outcome.errors.first().map(|error| &error.key),
        Err(ClientError::Refused(problem)) => problem.field.as_ref(),
        Err(_) => None,
    };
    key.is_some_and(|key| key.ends_with(".folder"))
}

fn warn_of_place(site: &Site, memo: Option<&Memo>, own: &Config, new: &Config) {
    if own.kafka.is_none() && !node_user::has_run_in(&own.node.data_dir) {
        complain(format_args!(
            "warning: NO NODE HAS RUN in {}, so no running node gets this version; to reach one, \
             name its file with -c",
            site.name()
        ));
    }
    let settings = new.draft.settings(&site.key);
    let mut running = memo.map_or_else(|| own.draft.settings(&site.key), |it| it.settings.clone());
    // Another file than the node's need not repeat its settings.
    if !memo.is_some_and(|memo| memo.is_about(new)) {
        running.retain(|key, _| settings.contains_key(key));
    }
    if let Some(notice) = cluster::changed_settings(&running, &settings) {
        complain(format_args!("warning: {}: {notice}", new.path.display()));
    }
}

pub async fn history(History { version, json, target }: History) -> Result<()> {
    let source = target.source().await?;
    if let Some(number) = version {
        let path = format!("{}/{number}", versions::VERSIONS);
        let it: Changes = source.get(&path, &(), |archive| archive.changes(number)).await?;
        return if json { print_json(&it) } else { Ok(show(&it.changes)?) };
    }
    let all: Versions = source.get(versions::VERSIONS, &(), Archive::versions).await?;
    if json {
        return print_json(&all);
    }
    let rows = all.versions.into_iter().map(|it| {
        let by = it.by.map(|by| format!(" ({by})")).unwrap_or_default();
        [it.version.to_string(), it.published_at, it.host, it.cause + &by, it.changes.to_string()]
    });
    Ok(write!(io::stdout(), "{}", table(["VERSION", "PUBLISHED", "HOST", "BY", "CHANGES"], rows))?)
}

pub async fn rollback(Rollback { version, manner, target }: Rollback) -> Result<()> {
    let to = versions::Rollback { version, parent: None };
    let outcome = match target.source().await? {
        Source::Node(client) if manner.dry_run => {
            client.post(versions::ROLLBACK_CHECK, &to).await?
        }
        Source::Node(client) => client.post(versions::ROLLBACK, &to).await?,
        Source::Boards(archive) => {
            manner.check_user(&target.file.load()?)?;
            block_in_place(|| archive.roll_back(&to, manner.act()))?
        }
    };
    manner.report(outcome)
}

impl Manner {
    fn act(&self) -> Act {
        if self.dry_run { Act::Check } else { Act::Publish(None) }
    }

    /// Only the embedded engine keeps its versions in the data folder.
    fn check_user(&self, config: &Config) -> Result<()> {
        match self.dry_run || config.kafka.is_some() {
            true => Ok(()),
            false => node_user::check(&config.node.data_dir),
        }
    }

    fn report(&self, mut outcome: Outcome) -> Result<()> {
        // Those about a key have been given already, with the file's own lines.
        outcome.warnings.retain(|warning| warning.key.is_empty());
        if self.json {
            return print_json(&outcome);
        }
        let Outcome { version, site, changes, warnings, is_published, .. } = outcome;
        for warning in warnings {
            complain(format_args!("warning: {}", printable(&warning.message)));
        }
        let (site, count) = (printable(&site), counted(changes.len(), "change"));
        show(&changes)?;
        let conclusion = match is_published {
            true => format!("Published version {version} to {site}, with {count}."),
            false if changes.is_empty() && version > 0 => {
                format!("No change: {site} stays at version {version}.")
            }
            false => format!("Would publish version {} to {site}, with {count}.", version + 1),
        };
        Ok(writeln!(io::stdout(), "{conclusion}")?)
    }
}

fn show(changes: &[String]) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    changes.iter().try_for_each(|change| writeln!(out, "{}", printable(change)))?;
    out.flush()
}
