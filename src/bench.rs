//! `smsluice bench`

use std::io::{stderr, stdout};

use anyhow::{Result, ensure};
use simulator::bench::{self, BenchOptions};

use crate::signals::Signals;

pub async fn run(options: BenchOptions) -> Result<()> {
    let mut signals = Signals::catch()?;
    let report = bench::run(options, &mut stdout(), &mut stderr(), signals.next()).await?;
    ensure!(report.is_clean(), "the run was not clean; the report says why");
    Ok(())
}
