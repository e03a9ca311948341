//! The nodes that are running, with their links, binds and lag.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use cluster::presence::Report;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Backend;

pub const STATUS: &str = "/api/status";
/// Each topic's stage, in the order of the pipeline. Any other is named for its topic.
const STAGES: [(&str, &str); 6] = [
    ("requests", "idempotency"),
    ("parts", "assembler"),
    ("outbound", "connector"),
    ("results", "receipts"),
    ("deliveries", "mailbox"),
    ("journal", "history"),
];

/// Gives a line for each role that a cluster needs and that is not among those running.
pub type Lacks = fn(&[&String]) -> String;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The current version.
    pub catalogue: u64,
    pub warnings: Vec<String>,
    pub nodes: Vec<Node>,
    pub stages: Vec<Stage>,
    /// A link that is moving may show twice.
    pub links: Vec<Link>,
    /// Those that are bound.
    pub customers: Vec<Customer>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = NodeStatus)]
pub struct Node {
    pub id: String,
    pub host: String,
    /// Of the program.
    pub version: String,
    pub roles: Vec<String>,
    /// The version that it runs.
    pub catalogue: u64,
    #[schema(format = DateTime)]
    pub started_at: String,
    pub lag: u64,
    /// The suppliers whose links it owns.
    pub links: Vec<String>,
    /// Of customers.
    pub binds: u64,
    pub tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = TaskStatus)]
pub struct Task {
    /// Its topic and shard.
    pub name: String,
    /// False while its state is being restored.
    pub open: bool,
    /// Batches of input not yet read.
    pub lag: u64,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = StageStatus)]
pub struct Stage {
    pub name: String,
    pub topic: String,
    pub tasks: u64,
    pub restoring: u64,
    pub lag: u64,
    pub nodes: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = LinkStatus)]
pub struct Link {
    pub supplier: String,
    /// Null if no node owns it.
    pub node: Option<String>,
    /// Those that are up.
    pub binds: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = BoundCustomer)]
pub struct Customer {
    pub customer: String,
    pub binds: u64,
    /// Its binds by node.
    pub nodes: BTreeMap<String, u64>,
}

pub(crate) fn node_id(id: u64) -> String {
    format!("{id:016x}")
}

impl Status {
    pub fn new<'a>(
        catalogue: u64,
        suppliers: impl Iterator<Item = &'a String>,
        reports: &[Arc<Report>],
        lacks: Lacks,
    ) -> Self {
        let roles = Vec::from_iter(reports.iter().flat_map(|report| &report.roles));
        let warnings = if roles.is_empty() { String::new() } else { lacks(&roles) };
        let nodes = Vec::from_iter(reports.iter().map(|report| Node::of(report)));
        Self {
            catalogue,
            warnings: warnings.lines().map(Into::into).collect(),
            stages: stages(&nodes),
            nodes,
            links: links(suppliers, reports),
            customers: customers(reports),
        }
    }
}

impl Node {
    fn of(report: &Report) -> Self {
        let tasks = report.tasks.iter();
        Self {
            id: node_id(report.node),
            host: report.host.clone(),
            version: report.version.clone(),
            roles: report.roles.clone(),
            catalogue: report.catalogue,
            started_at: web::time(report.started_at),
            lag: tasks.clone().fold(0, |sum, task| sum.saturating_add(task.lag)),
            links: report.links.iter().map(|link| link.name.clone()).collect(),
            binds: report.customers.iter().map(|usage| u64::from(usage.binds)).sum(),
            tasks: tasks
                .map(|it| Task { name: it.name.clone(), open: it.is_open, lag: it.lag })
                .collect(),
        }
    }
}

fn stages(nodes: &[Node]) -> Vec<Stage> {
    let mut stages = BTreeMap::<_, Stage>::new();
    for (node, task) in nodes.iter().flat_map(|node| node.tasks.iter().map(move |it| (node, it))) {
        let topic = task.name.split_once('.').map_or(&*task.name, |(topic, _)| topic);
        let place = STAGES.iter().position(|it| it.0 == topic).unwrap_or(STAGES.len());
        let name = STAGES.get(place).map_or(topic, |it| it.1);
        let new = || Stage { name: name.into(), topic: topic.into(), ..Stage::default() };
        let stage = stages.entry((place, topic)).or_insert_with(new);
        stage.tasks += 1;
        stage.restoring += u64::from(!task.open);
        stage.lag = stage.lag.saturating_add(task.lag);
        if stage.nodes.last() != Some(&node.id) {
            stage.nodes.push(node.id.clone());
        }
    }
    stages.into_values().collect()
}

fn links<'a>(suppliers: impl Iterator<Item = &'a String>, reports: &[Arc<Report>]) -> Vec<Link> {
    let mut owners = BTreeMap::from_iter(suppliers.map(|name| (name.clone(), Vec::new())));
    for report in reports {
        for link in &report.links {
            let owner = (Some(node_id(report.node)), link.binds.len());
            owners.entry(link.name.clone()).or_default().push(owner);
        }
    }
    let links = owners.into_iter().flat_map(|(supplier, owners)| {
        let owners = if owners.is_empty() { vec![(None, 0)] } else { owners };
        owners.into_iter().map(move |(node, binds)| Link {
            supplier: supplier.clone(),
            node,
            binds,
        })
    });
    links.collect()
}

fn customers(reports: &[Arc<Report>]) -> Vec<Customer> {
    let mut customers = BTreeMap::<&str, BTreeMap<_, _>>::new();
    for report in reports {
        for usage in report.customers.iter().filter(|usage| usage.binds > 0) {
            let nodes = customers.entry(&usage.customer).or_default();
            nodes.insert(node_id(report.node), usage.binds.into());
        }
    }
    let customer = |(name, nodes): (&str, BTreeMap<_, u64>)| Customer {
        customer: name.into(),
        binds: nodes.values().sum(),
        nodes,
    };
    customers.into_iter().map(customer).collect()
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(show_status))
}

/// Show the nodes and stages, as of about a second ago
#[utoipa::path(get, path = STATUS, responses((status = OK, body = Status)))]
async fn show_status(State(Backend { view, seat, .. }): State<Backend>) -> Json<Status> {
    let (catalogue, reports) = (view.catalogue.load(), seat.attendance.reports());
    let known = catalogue.version() + u64::from(catalogue.is_superseded());
    let version = reports.iter().map(|report| report.catalogue).fold(known, u64::max);
    Json(Status::new(version, catalogue.suppliers().map(|it| &it.name), &reports, seat.lacks))
}

#[cfg(test)]
mod tests {
    use cluster::presence;

    use super::*;

    #[test]
    fn a_stages_lag_is_that_of_its_tasks_on_all_nodes() {
        let report = |node, tasks: &[(&str, u64)]| {
            let task = |(name, lag): &(&str, u64)| presence::Task {
                name: (*name).into(),
                is_open: *lag < 9,
                lag: *lag,
            };
            Arc::new(Report { node, tasks: tasks.iter().map(task).collect(), ..Report::default() })
        };
        let reports = [
            report(1, &[("alerts.0", 0), ("outbound.a.b", 1), ("parts.0", 2), ("parts.1", 3)]),
            report(2, &[("parts.2", 9)]),
        ];
        let stages = Status::new(1, [].iter(), &reports, |_| String::new()).stages;
        let stages = stages.iter().map(|it| (&*it.name, it.lag, it.restoring, it.nodes.len()));
        let expected = [("assembler", 14, 1, 2), ("connector", 1, 0, 1), ("alerts", 0, 0, 1)];
        assert_eq!(Vec::from_iter(stages), expected);
    }
}
