//! `smsluice check`

use std::io::{self, Write};

use anyhow::{Result, ensure};

use crate::config_file::ConfigFile;
use crate::output::{complain, counted};

pub fn run(file: &ConfigFile) -> Result<()> {
    let config = file.load()?;
    ensure!(
        !config.draft.is_empty(),
        "{} has nothing in it; restore it, or remove it and run `smsluice init{}`",
        file.path.display(),
        file.flag()
    );
    for warning in &config.warnings {
        complain(format_args!("warning: {warning}"));
    }
    Ok(writeln!(
        io::stdout(),
        "{} is valid: {}, {}, {}, on {}",
        file.path.display(),
        counted(config.catalogue.customers().len(), "customer"),
        counted(config.catalogue.suppliers().len(), "supplier"),
        counted(config.catalogue.routes().len(), "route"),
        if config.kafka.is_some() { "Kafka" } else { "the embedded engine" },
    )?)
}
