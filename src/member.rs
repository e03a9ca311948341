//! What this node tells the others, and what it does with their news.

use std::sync::Arc;
use std::time::Duration;

use cluster::presence::{self, Report, Task, Usage};
use gateway::Accounts;
use smpp_connector::Links;
use stream::{Node, TaskStatus, Timestamp};
use view::{Contact, View};

use crate::roles::Roles;

/// A report must stay well within one record.
const BINDS_LISTED: usize = 5000;
const REFUSALS_LISTED: usize = 1000;

pub struct Member {
    pub started_at: Timestamp,
    pub id: u64,
    pub host: String,
    pub roles: Roles,
    pub node: Node,
    pub view: View,
    pub accounts: Arc<Accounts>,
    pub links: Arc<Links>,
}

impl presence::Member for Member {
    fn id(&self) -> u64 {
        self.id
    }

    fn describe(&self, report: &mut Report, span: Duration) {
        let usage = |gateway::Usage { customer, binds, rate }| Usage { customer, binds, rate };
        let task = |TaskStatus { name, is_open, lag }| Task { name, is_open, lag };
        report.host.clone_from(&self.host);
        report.version = env!("CARGO_PKG_VERSION").into();
        report.roles = self.roles.names();
        report.catalogue = self.view.catalogue.load().version();
        report.view = self.view.news();
        report.links = self.links.served();
        report.started_at = self.started_at.0;
        report.contacts = self.accounts.contacts();
        Contact::trim(&mut report.contacts, BINDS_LISTED, REFUSALS_LISTED);
        report.customers = self.accounts.report(span).into_iter().map(usage).collect();
        report.tasks = self.node.tasks().into_iter().map(task).collect();
    }

    fn hear(&self, others: &[&Report]) {
        let usages = others.iter().flat_map(|report| report.customers.iter().cloned());
        let usage = |Usage { customer, binds, rate }| gateway::Usage { customer, binds, rate };
        self.accounts.hear(&Vec::from_iter(usages.map(usage)));
        self.view.hear(&Vec::from_iter(others.iter().map(|report| &report.view)));
    }
}
