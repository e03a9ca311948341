//! `smsluice apply`, `history` and `rollback`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use catalogue::{Change, Config, Document};
use cluster::{Cause, Memo, Site, Store, hazards};

use crate::config_file::{self, ConfigFile};
use crate::node_user;
use crate::output::{complain, counted, printable, table};

#[derive(clap::Args)]
pub struct Apply {
    /// The file whose customers, suppliers and routes are to be published
    file: PathBuf,

    /// The file that says where the cluster is [default: smsluice.toml if it exists, or else FILE]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Show the difference, and publish nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct History {
    /// Show what this version changed
    version: Option<u64>,

    #[command(flatten)]
    file: ConfigFile,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// The version to go back to [default: the one before the current one]
    version: Option<u64>,

    #[command(flatten)]
    file: ConfigFile,

    /// Show the difference, and publish nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn apply(options: &Apply) -> Result<()> {
    let new = Config::load(&options.file)?;
    let usual = Some(Path::new(config_file::DEFAULT)).filter(|path| path.exists());
    let own = options.config.as_deref().or(usual).map(Config::load).transpose()?;
    let own = own.as_ref().unwrap_or(&new);
    check_user(own, options.dry_run)?;
    let site = if options.dry_run { Site::to_read(own) } else { Site::to_write(own) }?;
    let mut store = Store::open(&site)?;
    for warning in &new.warnings {
        complain(format_args!("warning: {warning}"));
    }

    if own.kafka.is_none() && !node_user::has_run_in(&own.node.data_dir) {
        complain(format_args!(
            "warning: NO NODE HAS RUN in {}, so no running node gets this version; to reach one, \
             name its file with -c",
            site.name()
        ));
    }

    let memo = Memo::read(&own.node.data_dir);
    let settings = new.draft.settings(&site.key);
    let mut running =
        memo.as_ref().map_or_else(|| own.draft.settings(&site.key), |it| it.settings.clone());
    // Another file than the node's need not repeat its settings.
    if !memo.as_ref().is_some_and(|memo| memo.is_about(&new)) {
        running.retain(|key, _| settings.contains_key(key));
    }
    if let Some(notice) = cluster::changed_settings(&running, &settings) {
        complain(format_args!("warning: {}: {notice}", new.path.display()));
    }

    let document = new.draft.document(&site.key);
    if let Some(why) = hazards::refusal(&store.latest()?.document, &document) {
        bail!("{} was not applied: {why}", new.path.display());
    }
    publish(&site, &mut store, document, Cause::Apply, options.dry_run)?;
    // A running node would see that its file is in step, but a stopped one must be told. That
    // takes knowing how the node reads the file, and its environment may not be ours.
    if let Some(mut memo) = memo.filter(|memo| !options.dry_run && memo.is_about(own))
        && !own.draft.uses_environment()
        && node_user::check(&own.node.data_dir).is_ok()
        && own.draft.document(&site.key) == store.latest()?.document
    {
        memo.in_step_with = store.manifests().last().map(|current| current.id);
        memo.write(&own.node.data_dir);
    }
    Ok(())
}

pub fn history(options: &History) -> Result<()> {
    let store = open(&Site::to_read(&options.file.load()?)?)?;
    if let Some(number) = options.version {
        let (before, version) = store.recall(number)?;
        return Ok(show(&before.document.changes_to(&version.document))?);
    }
    let rows = store.manifests().iter().map(|manifest| {
        let time = i64::try_from(manifest.published_at / 1000).ok();
        let time = time.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        [
            manifest.number.to_string(),
            time.map(|time| time.to_string()).unwrap_or_default(),
            manifest.host.clone(),
            manifest.cause.clone(),
            manifest.changes.to_string(),
        ]
    });
    Ok(write!(io::stdout(), "{}", table(["VERSION", "PUBLISHED", "HOST", "BY", "CHANGES"], rows))?)
}

pub fn rollback(options: &Rollback) -> Result<()> {
    let config = options.file.load()?;
    check_user(&config, options.dry_run)?;
    let site = Site::to_read(&config)?;
    let mut store = open(&site)?;
    let previous = Some(store.manifests().len() as u64 - 1).filter(|number| *number > 0);
    let number = options.version.or(previous);
    let number = number.ok_or_else(|| anyhow!("there is no version before the current one"))?;
    let (_, old) = store.recall(number)?;
    publish(&site, &mut store, old.document, Cause::Rollback(number), options.dry_run)
}

/// A store with at least one version.
pub fn open(site: &Site) -> Result<Store> {
    let store = Store::open(site)?;
    ensure!(
        !store.manifests().is_empty(),
        "{} has no catalogue; has a node run there?",
        site.name()
    );
    Ok(store)
}

/// Only the embedded engine keeps its versions in the data folder.
fn check_user(config: &Config, dry_run: bool) -> Result<()> {
    if dry_run || config.kafka.is_some() { Ok(()) } else { node_user::check(&config.node.data_dir) }
}

fn publish(
    site: &Site,
    store: &mut Store,
    new: Document,
    cause: Cause,
    dry_run: bool,
) -> Result<()> {
    let (latest, name) = (store.latest()?, site.name());
    let changes = latest.document.changes_to(&new);
    for warning in hazards::warnings(&latest.document, &new) {
        complain(format_args!("warning: {warning}"));
    }
    let count = counted(changes.len(), "change");
    let outcome = if changes.is_empty() && latest.number > 0 {
        format!("No change: {name} stays at version {}.", latest.number)
    } else if dry_run {
        format!("Would publish version {} to {name}, with {count}.", latest.number + 1)
    } else {
        format!("Published version {} to {name}, with {count}.", store.publish(new, cause)?)
    };
    // Only now, or a reader that goes away would end the command as a success with nothing done.
    show(&changes)?;
    Ok(writeln!(io::stdout(), "{outcome}")?)
}

fn show(changes: &[Change]) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    changes.iter().try_for_each(|change| writeln!(out, "{}", printable(&change.to_string())))?;
    out.flush()
}
