//! The parts of the gateway that one process runs.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use catalogue::Config;
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Role {
    /// Serves customers, and holds their receipts and MOs
    Gateway,
    /// Joins parts, and routes messages
    Assembler,
    /// Holds suppliers' queues, and binds to them
    Connector,
    /// Matches suppliers' receipts to messages
    Receipts,
    /// Nothing yet beyond /healthz and /readyz, which every node serves
    Admin,
    /// Nothing yet
    Billing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roles(BTreeSet<Role>);

impl Roles {
    pub fn all() -> Self {
        Self(Role::value_variants().iter().copied().collect())
    }

    /// The roles that `--roles` names, or all if it names none.
    pub fn choose(named: &[Role], config: &Config) -> Result<Self> {
        let roles =
            if named.is_empty() { Self::all() } else { Self(named.iter().copied().collect()) };
        ensure!(
            config.kafka.is_some() || roles == Self::all(),
            "--roles needs Kafka, since the embedded engine runs every role in one process; \
             leave the flag out, or add a [kafka] table"
        );
        Ok(roles)
    }

    pub fn names(&self) -> Vec<String> {
        let values = self.0.iter().filter_map(ValueEnum::to_possible_value);
        values.map(|value| value.get_name().into()).collect()
    }

    pub fn has(&self, role: Role) -> bool {
        self.0.contains(&role)
    }
}
