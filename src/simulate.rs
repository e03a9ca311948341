//! `smsluice simulate`

use std::io;

use anyhow::Result;
use simulator::SimulateOptions;

use crate::signals::Signals;

pub async fn run(options: SimulateOptions) -> Result<()> {
    let mut signals = Signals::catch()?;
    Ok(simulator::simulate(options, &mut io::stdout(), signals.next()).await?)
}
