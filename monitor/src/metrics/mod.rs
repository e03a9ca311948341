//! What Prometheus scrapes.
//!
//! Each fact is told by one node, so that sums over a cluster are right. A node tells of itself and
//! of what its own task has counted. The node that has the alerts tells what it surveyed last.

pub(crate) mod host;
mod page;
mod traffic;

use std::collections::BTreeMap;

pub use page::{Family, Page};
use stream::{Node, TaskStatus};
use view::{Standing, View};

use crate::Monitor;
use crate::watch::{Backlog, Survey};

pub(crate) type Source = Box<dyn Fn(&mut Page) + Send>;

impl Monitor {
    /// Lets another part of the program add to every scrape. It must not wait.
    pub fn add_metrics(&self, source: impl Fn(&mut Page) + Send + 'static) {
        self.sources.lock().push(Box::new(source));
    }

    /// It waits for no task, so a node in trouble still answers.
    pub fn metrics(&self, node: &Node, view: &View) -> Page {
        let mut page = Page::default();
        write_node(node, &mut page);
        host::write(self, &mut page);
        traffic::write(&self.totals, &view.catalogue.load(), &mut page);
        let survey = self.survey.lock().clone();
        if let Some(survey) = survey {
            write_survey(&survey, &mut page);
        }
        self.sources.lock().iter().for_each(|source| source(&mut page));
        page
    }
}

pub(crate) fn lag_by_topic(tasks: &[TaskStatus]) -> BTreeMap<&str, u64> {
    let mut lags = BTreeMap::<_, u64>::new();
    for TaskStatus { name, lag, .. } in tasks {
        let sum = lags.entry(name.split_once('.').map_or(&**name, |it| it.0)).or_default();
        *sum = sum.saturating_add(*lag);
    }
    lags
}

fn write_node(node: &Node, page: &mut Page) {
    let version = [("version", env!("CARGO_PKG_VERSION"))];
    page.gauge("smsluice_build_info", "Always 1.").set(&version, 1.0);
    page.gauge("smsluice_ready", "1 if the node can store messages.")
        .set(&[], node.is_ready().into());
    let family = page.gauge("smsluice_stage_lag", "Batches of input that are yet to be read.");
    for (topic, lag) in lag_by_topic(&node.tasks()) {
        family.set(&[("topic", topic)], lag as f64);
    }
    let family = page.histogram("smsluice_commit_seconds", "How long commits took to store.");
    for (worker, times) in node.commit_times() {
        family.set_times(&[("worker", worker)], &times);
    }
}

fn write_survey(survey: &Survey, page: &mut Page) {
    use Standing::{Down, Failing, Unknown, Up};
    let family = page.gauge("smsluice_supplier_standing", "1 for how its link stands, else 0.");
    for (supplier, standing) in &survey.links {
        for (it, word) in [(Up, "up"), (Failing, "failing"), (Down, "down"), (Unknown, "unknown")] {
            family.set(&[("supplier", supplier), ("standing", word)], (it == *standing).into());
        }
    }
    write_backlogs("queue", "supplier", &survey.queues, page);
    write_backlogs("mailbox", "customer", &survey.mailboxes, page);
    let family = page.gauge("smsluice_queue_scheduled", "Messages whose time has yet to come.");
    for (supplier, backlog) in &survey.queues {
        family.set(&[("supplier", supplier)], backlog.scheduled as f64);
    }
    let family = page.gauge("smsluice_customer_balance", "What it paid, less what it was charged.");
    for (customer, it) in &survey.balances {
        let labels = [("customer", customer.as_str()), ("currency", it.currency.as_str())];
        family.set(&labels, it.amount.nanos() as f64 / 1e9);
    }
    page.gauge("smsluice_alerts_active", "How many alerts are raised.")
        .set(&[], survey.alerts.len() as f64);
    let family = page.gauge("smsluice_alert", "1 for each alert that is raised.");
    for alert in &survey.alerts {
        family.set(&[("kind", &alert.kind), ("subject", &alert.subject)], 1.0);
    }
}

fn write_backlogs(of: &str, label: &'static str, all: &BTreeMap<String, Backlog>, page: &mut Page) {
    let family = page.gauge(format!("smsluice_{of}_depth"), "Waiting, retrying or in flight.");
    all.iter().for_each(|(name, it)| family.set(&[(label, name)], it.due as f64));
    let name = format!("smsluice_{of}_oldest_age_seconds");
    let family = page.gauge(name, "How long the oldest has been due to leave.");
    all.iter().for_each(|(name, it)| family.set(&[(label, name)], it.oldest.as_secs_f64()));
}
