//! What needs the operator. One task keeps every alert, and the recent changes to them.
//!
//! An alert comes in one of two ways. A stage *emits* one that it raises and clears itself. Or a
//! watcher *sights* a condition again and again: it is raised once it has lasted, and cleared once
//! nobody has seen it for a while, so one that a dead node saw clears too.

mod notes;
mod stage;
#[cfg(test)]
mod tests;
mod webhook;

use std::time::Duration;

use catalogue::Catalogue;
pub use notes::{Change, Note, Report};
pub use stage::Alerts;
pub(crate) use webhook::send_changes;

/// How long a sighted condition must last. A restart or a task's move is over sooner.
pub const GRACE: Duration = Duration::from_secs(30);
/// How long an alert outlasts its last sighting, or its account.
pub const LINGER: Duration = Duration::from_secs(20);

/// What an alert's subject names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum About {
    Customer,
    Supplier,
    Export,
    Node,
    Other,
}

impl About {
    pub fn of(kind: &str) -> Self {
        match kind {
            "customer_backlog" | "low_balance" => Self::Customer,
            "supplier_down" | "supplier_failing" | "supplier_backlog" | "delivery_collapsed"
            | "unmatched_receipts" | "rate_sheet_held" => Self::Supplier,
            "rate_folder_unreachable" => Self::Supplier,
            "customer_rate_sheet_held" | "customer_rate_folder_unreachable" => Self::Customer,
            "export_delayed" | "export_file_taken" => Self::Export,
            "low_disk" | "stage_behind" => Self::Node,
            _ => Self::Other,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Customer => "customer",
            Self::Supplier => "supplier",
            Self::Export => "export",
            Self::Node => "node",
            Self::Other => "other",
        }
    }

    fn exists(self, subject: &str, catalogue: &Catalogue) -> bool {
        match self {
            Self::Customer => catalogue.customer(subject).is_some(),
            Self::Supplier => catalogue.supplier(subject).is_some(),
            Self::Export => catalogue.export(subject).is_some(),
            Self::Node | Self::Other => true,
        }
    }
}
