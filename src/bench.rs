//! `smsluice bench`

use std::io::{stderr, stdout};

use anyhow::{Result, ensure};
use simulator::bench::{self, BenchOptions};
use tokio::runtime::Builder;

use crate::signals::Signals;

pub fn run(options: BenchOptions) -> Result<()> {
    // The load is one task. More threads would only wake each other, on cores that the gateway
    // may share.
    let runtime = Builder::new_current_thread().enable_all().event_interval(2).build()?;
    let outcome = runtime.block_on(load(options));
    // It may still be reading stdin.
    runtime.shutdown_background();
    outcome
}

async fn load(options: BenchOptions) -> Result<()> {
    let mut signals = Signals::catch()?;
    let report = bench::run(options, &mut stdout(), &mut stderr(), signals.next()).await?;
    ensure!(report.is_clean(), "the run was not clean; the report says why");
    Ok(())
}
