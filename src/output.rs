//! The log, complaints, and a reader that goes away.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Libraries whose chatter means nothing to an operator, and may quote what they store.
const QUIET_TARGETS: [&str; 2] = ["fjall", "lsm_tree"];

pub fn start_log(level: LevelFilter) {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(colour)
        .with_target(false)
        // Reporting a failed write to stderr would panic, and a full disk must not stop us.
        .log_internal_errors(false);
    let quiet = QUIET_TARGETS.map(|target| (target, level.min(LevelFilter::WARN)));
    let filter = Targets::new().with_default(level).with_targets(quiet);
    tracing_subscriber::registry().with(lines).with(filter).init();
}

/// Writes a line to stderr.
pub fn complain(line: impl Display) {
    // If this fails, there is nowhere left to say so.
    writeln!(io::stderr(), "{line}").ok();
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Such as "1 route" or "2 routes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
