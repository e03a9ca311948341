//! `smsluice status`

use std::io::{self, Write};

use admin::Archive;
use admin::status::{STATUS, Status};
use anyhow::Result;
use cluster::presence;

use crate::output::{counted, print_json, printable, table};
use crate::roles::warn_of_missing;
use crate::target::Target;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  smsluice status --json")]
pub struct Options {
    #[command(flatten)]
    target: Target,

    /// Print one JSON object, which also lists every stage and task
    #[arg(long)]
    json: bool,
}

pub async fn run(Options { target, json }: Options) -> Result<()> {
    let status = target.source().await?.get(STATUS, &(), survey).await?;
    if json { print_json(&status) } else { Ok(write!(io::stdout(), "{}", text(&status))?) }
}

/// Listens to the nodes as one of them would.
fn survey(archive: &Archive) -> Result<Status> {
    let (version, reports) = (archive.latest()?, presence::survey(&archive.site)?);
    Ok(Status::new(version.number, version.document.suppliers(), &reports, warn_of_missing))
}

fn text(status: &Status) -> String {
    let nodes = status.nodes.iter().map(|node| {
        let behind = if node.catalogue < status.catalogue { " (behind)" } else { "" };
        [
            node.id.clone(),
            node.host.clone(),
            node.version.clone(),
            format!("{}{behind}", node.catalogue),
            node.tasks.len().to_string(),
            node.lag.to_string(),
            node.roles.join(","),
        ]
    });
    let links = status.links.iter().map(|link| {
        let owner = status.nodes.iter().find(|node| Some(&node.id) == link.node.as_ref());
        let owner = owner.map(|node| format!("{} ({})", node.id, node.host));
        [link.supplier.clone(), link.binds.to_string(), owner.unwrap_or("no owner".into())]
    });
    let customers = status.customers.iter().map(|it| {
        let each = Vec::from_iter(it.nodes.iter().map(|(node, binds)| format!("{node}: {binds}")));
        [it.customer.clone(), it.binds.to_string(), each.join(", ")]
    });
    let tasks = status.nodes.iter().flat_map(|node| {
        node.tasks.iter().filter(|task| task.lag > 0 || !task.open).map(|task| {
            let state = if task.open { "open" } else { "restoring" };
            [task.name.clone(), node.id.clone(), state.into(), task.lag.to_string()]
        })
    });
    let nodes_up = counted(status.nodes.len(), "node");
    let sections = [
        format!("Catalogue version {}, {nodes_up} running\n", status.catalogue),
        status.warnings.iter().map(|warning| printable(warning) + "\n").collect(),
        table(["NODE", "HOST", "VERSION", "CATALOGUE", "TASKS", "LAG", "ROLES"], nodes),
        table(["SUPPLIER", "BINDS", "NODE"], links),
        table(["CUSTOMER", "BINDS", "NODES"], customers),
        table(["TASK", "NODE", "STATE", "LAG"], tasks),
    ];
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
}

#[cfg(test)]
mod tests {
    use cluster::presence::{Report, Task};
    use view::Contact;

    use super::*;

    #[test]
    fn what_needs_attention_is_shown_and_a_peers_text_stays_text() {
        let node = Report {
            host: "a\x1b[2J\n\u{9b}b".into(),
            catalogue: 1,
            links: vec![Contact { name: "carrier".into(), ..Contact::default() }],
            tasks: vec![Task { name: "parts.0".into(), is_open: false, lag: 7 }],
            ..Report::default()
        };
        let suppliers = ["carrier".into(), "hub".into()];
        let text = text(&Status::new(2, suppliers.iter(), &[node.into()], warn_of_missing));
        for part in
            [r"a\u{1b}[2J\n\u{9b}b", "1 (behind)", "hub       0      no owner", "restoring  7"]
        {
            assert!(text.contains(part), "{part} in {text}");
        }
    }
}
