//! `smsluice status`

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use cluster::Site;
use cluster::presence::{self, Report};
use serde_json::{Value, json};

use crate::config_file::ConfigFile;
use crate::output::{counted, defuse, table};
use crate::versions;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    file: ConfigFile,

    /// Print one JSON object, which also lists every task
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let site = Site::to_read(&options.file.load()?)?;
    let version = versions::open(&site)?.latest()?;
    let status = Status {
        catalogue: version.number,
        suppliers: version.document.suppliers().cloned().collect(),
        nodes: presence::survey(&site)?,
    };
    let text = if options.json { defuse(&status.json().to_string()) + "\n" } else { status.text() };
    Ok(write!(io::stdout(), "{text}")?)
}

struct Status {
    catalogue: u64,
    suppliers: Vec<String>,
    nodes: Vec<Report>,
}

impl Status {
    /// Each supplier with its owner and its binds that are up. A link that is moving may show twice.
    fn links(&self) -> Vec<(&str, Option<&Report>, u32)> {
        let mut owners: BTreeMap<&str, Vec<_>> =
            self.suppliers.iter().map(|name| (name.as_str(), Vec::new())).collect();
        for node in &self.nodes {
            for link in &node.links {
                owners.entry(&link.supplier).or_default().push((Some(node), link.binds));
            }
        }
        let rows = owners.into_iter().flat_map(|(supplier, owners)| {
            let owners = if owners.is_empty() { vec![(None, 0)] } else { owners };
            owners.into_iter().map(move |(node, binds)| (supplier, node, binds))
        });
        rows.collect()
    }

    /// The customers that are bound, each with its binds by node.
    fn customers(&self) -> BTreeMap<&str, BTreeMap<String, u64>> {
        let mut customers = BTreeMap::<&str, BTreeMap<_, _>>::new();
        for node in &self.nodes {
            for usage in node.customers.iter().filter(|usage| usage.binds > 0) {
                customers.entry(&usage.customer).or_default().insert(id(node), usage.binds.into());
            }
        }
        customers
    }

    fn json(&self) -> Value {
        let nodes = self.nodes.iter().map(|node| {
            let tasks = node.tasks.iter();
            let tasks =
                tasks.map(|it| json!({ "name": it.name, "open": it.is_open, "lag": it.lag }));
            json!({
                "id": id(node),
                "host": node.host,
                "version": node.version,
                "roles": node.roles,
                "catalogue": node.catalogue,
                "lag": lag(node),
                "tasks": Vec::from_iter(tasks),
            })
        });
        let links = self.links().into_iter().map(|(supplier, node, binds)| {
            json!({ "supplier": supplier, "node": node.map(id), "binds": binds })
        });
        let customers = self.customers().into_iter().map(|(customer, nodes)| {
            json!({ "customer": customer, "binds": nodes.values().sum::<u64>(), "nodes": nodes })
        });
        json!({
            "catalogue": self.catalogue,
            "nodes": Vec::from_iter(nodes),
            "links": Vec::from_iter(links),
            "customers": Vec::from_iter(customers),
        })
    }

    fn text(&self) -> String {
        let nodes = self.nodes.iter().map(|node| {
            let behind = if node.catalogue < self.catalogue { " (behind)" } else { "" };
            [
                id(node),
                node.host.clone(),
                node.version.clone(),
                format!("{}{behind}", node.catalogue),
                node.tasks.len().to_string(),
                lag(node).to_string(),
                node.roles.join(","),
            ]
        });
        let links = self.links().into_iter().map(|(supplier, node, binds)| {
            let owner = node.map(|node| format!("{} ({})", id(node), node.host));
            [supplier.into(), binds.to_string(), owner.unwrap_or("no owner".into())]
        });
        let customers = self.customers().into_iter().map(|(customer, nodes)| {
            let each = Vec::from_iter(nodes.iter().map(|(node, binds)| format!("{node}: {binds}")));
            [customer.into(), nodes.values().sum::<u64>().to_string(), each.join(", ")]
        });
        let tasks = self.nodes.iter().flat_map(|node| {
            node.tasks.iter().filter(|task| task.lag > 0 || !task.is_open).map(|task| {
                let state = if task.is_open { "open" } else { "restoring" };
                [task.name.clone(), id(node), state.into(), task.lag.to_string()]
            })
        });
        let nodes_up = counted(self.nodes.len(), "node");
        let roles = Vec::from_iter(self.nodes.iter().flat_map(|node| &node.roles));
        let sections = [
            format!("Catalogue version {}, {nodes_up} running\n", self.catalogue),
            if roles.is_empty() { String::new() } else { crate::roles::warn_of_missing(&roles) },
            table(["NODE", "HOST", "VERSION", "CATALOGUE", "TASKS", "LAG", "ROLES"], nodes),
            table(["SUPPLIER", "BINDS", "NODE"], links),
            table(["CUSTOMER", "BINDS", "NODES"], customers),
            table(["TASK", "NODE", "STATE", "LAG"], tasks),
        ];
        Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
    }
}

fn id(node: &Report) -> String {
    format!("{:016x}", node.node)
}

fn lag(node: &Report) -> u64 {
    node.tasks.iter().fold(0, |sum, task| sum.saturating_add(task.lag))
}

#[cfg(test)]
mod tests {
    use cluster::presence::{Link, Task};

    use super::*;

    #[test]
    fn what_needs_attention_is_shown_and_a_peers_text_stays_text() {
        let node = Report {
            host: "a\x1b[2J\n\u{9b}b".into(),
            catalogue: 1,
            links: vec![Link { supplier: "carrier".into(), binds: 2 }],
            tasks: vec![Task { name: "parts.0".into(), is_open: false, lag: 7 }],
            ..Report::default()
        };
        let suppliers = vec!["carrier".into(), "hub".into()];
        let text = Status { catalogue: 2, suppliers, nodes: vec![node] }.text();
        for part in
            [r"a\u{1b}[2J\n\u{9b}b", "1 (behind)", "hub       0      no owner", "restoring  7"]
        {
            assert!(text.contains(part), "{part} in {text}");
        }
    }
}
