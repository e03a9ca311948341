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
    /// Keeps the history of messages, the counts of traffic, and alerts
    Admin,
    /// Keeps balances, takes in rate sheets, and hands over billing records
    Billing,
}

impl Role {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// What comes of a cluster in which no node has it.
    fn lack(self) -> Option<&'static str> {
        match self {
            Self::Gateway => Some("no customer can bind"),
            Self::Assembler => Some("messages are stored, but not routed"),
            Self::Connector => Some("nothing is sent to suppliers"),
            Self::Receipts => Some("no message ends"),
            Self::Admin => Some("queries and cancels fail, and the journal topic keeps growing"),
            Self::Billing => Some(
                "balances and exports stand still, and customers with a credit_limit must wait",
            ),
        }
    }
}

/// A line for each role that a cluster needs and that is not among those `running`.
pub fn warn_of_missing(running: &[&String]) -> String {
    let missing = Role::value_variants().iter().filter(|role| !running.contains(&&role.name()));
    let warning =
        |role: &Role| Some(format!("No node has the {} role: {}\n", role.name(), role.lack()?));
    missing.filter_map(warning).collect()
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
        self.0.iter().map(|role| role.name()).collect()
    }

    pub fn has(&self, role: Role) -> bool {
        self.0.contains(&role)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_warned_of_each_role_that_it_needs_and_lacks() {
        let running = ["gateway", "assembler", "connector", "receipts", "billing", "admin"];
        let running = running.map(String::from);
        assert_eq!(warn_of_missing(&Vec::from_iter(&running)), "");
        assert_eq!(
            warn_of_missing(&Vec::from_iter(&running[..5])),
            "No node has the admin role: queries and cancels fail, and the journal topic keeps growing\n"
        );
    }
}
