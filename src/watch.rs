//! Joins the monitor to the parts of this node.

use catalogue::Config;
use monitor::metrics::Page;
use monitor::{Monitor, Watcher};

use crate::member::Member;

/// The future watches for trouble until it is dropped.
pub fn start(
    monitor: Monitor,
    member: &Member,
    config: &Config,
) -> impl Future<Output = ()> + use<> {
    let (links, accounts) = (member.links.clone(), member.accounts.clone());
    monitor.add_metrics(move |page| write_sockets(&links, &accounts, page));
    let watcher = Watcher {
        monitor,
        node: member.node.clone(),
        view: member.view.clone(),
        name: format!("{}/{:016x}", member.host, member.id),
        min_free_disk: config.node.min_free_disk,
    };
    watcher.run()
}

fn write_sockets(links: &smpp_connector::Links, accounts: &gateway::Accounts, page: &mut Page) {
    for (label, contacts) in [("supplier", links.served()), ("customer", accounts.contacts())] {
        let family = page.gauge(format!("smsluice_{label}_binds"), "Binds that are up.");
        contacts.iter().for_each(|it| family.set(&[(label, &it.name)], it.binds.len() as f64));
    }
    let family = page.counter("smsluice_customer_refusals", "Submits and logins that we refused.");
    for (customer, reason, count) in accounts.refusals() {
        family.set(&[("customer", &customer), ("reason", reason)], count as f64);
    }
}
