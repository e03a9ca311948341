//! The stages on their topics, on the engine that the configuration selects.

use std::ops::ControlFlow;

use assembler::Assembler;
use billing::Holders;
use catalogue::{Config, EventFormat};
use history::History;
use monitor::Monitor;
use monitor::alerts::Alerts;
use prost::bytes::Bytes;
use proto::topics::{
    ACCOUNTS, ALERTS, DELIVERIES, EVENTS, JOURNAL, OUTBOUND, PARTS, REQUESTS, RESULTS, TALLIES,
};
use receipts::Receipts;
use stream::{Engine, Result, Span, Topology, embedded, kafka};
use view::View;

use crate::roles::{Role, Roles};

pub fn start(config: &Config, roles: &Roles, view: &View, monitor: &Monitor) -> Result<Engine> {
    let (node, events, topology) =
        (&config.node, &config.events, topology(config, roles, view, monitor));
    match &config.kafka {
        None => {
            let retention =
                embedded::Retention { max_age: events.retention, max_bytes: events.max_size };
            let settings = embedded::Settings {
                data_dir: node.data_dir.clone(),
                min_free_bytes: node.min_free_disk,
                drain_timeout: node.drain_timeout,
                retention,
            };
            embedded::start(settings, topology)
        }
        Some(table) => {
            let settings = kafka::Settings {
                cluster: cluster::brokers(table),
                data_dir: node.data_dir.clone(),
                partitions: table.partitions,
                replication: table.replication,
                drain_timeout: node.drain_timeout,
                public_retention: events.retention,
            };
            kafka::start(settings, topology)
        }
    }
}

pub fn follow_events(
    config: &Config,
    span: Span,
    each: impl FnMut(Option<Bytes>) -> ControlFlow<()>,
) -> Result<()> {
    match &config.kafka {
        None => embedded::follow(&config.node.data_dir, &EVENTS, span, each),
        Some(table) => kafka::follow(&cluster::brokers(table), &EVENTS, span, each),
    }
}

fn topology(config: &Config, roles: &Roles, view: &View, monitor: &Monitor) -> Topology {
    let mut topology = match config.events.format {
        EventFormat::Protobuf => Topology::default().public(&EVENTS),
        EventFormat::Json => Topology::default().public_as(&EVENTS, crate::events::json::record),
    };
    // Whatever its roles, a node may write to or ask these.
    topology = topology.uses(&PARTS).uses(&RESULTS).uses(&DELIVERIES).uses(&JOURNAL);
    topology = topology.uses(&ALERTS).uses(&TALLIES).uses(&ACCOUNTS);
    topology = topology.uses(&rates::RATES);
    if roles.has(Role::Billing) {
        let registrar = with(view, |view| rates::Registrar::new(view.catalogue));
        topology = topology.stage(&rates::RATES, registrar);
    }
    if roles.has(Role::Assembler) {
        let include_text = config.events.include_text;
        let assembler = move |view| Assembler::new(view, include_text);
        topology = topology.stage(&PARTS, with(view, assembler));
    }
    if roles.has(Role::Connector) {
        let suppliers = view.catalogue.load().suppliers().map(|it| it.name.clone()).collect();
        let connector = with(view, smpp_connector::stage);
        topology = topology.stage_per_key(&OUTBOUND, suppliers, connector);
    }
    if roles.has(Role::Receipts) {
        let include_text = config.events.include_text;
        let receipts = move |view: View| Receipts::new(view).keeping_echo(include_text);
        topology = topology.stage(&RESULTS, with(view, receipts));
    }
    topology = topology.uses(&proto::topics::EXPORTS);
    if roles.has(Role::Billing) {
        let exports = with(view, |view| exports::Exports::new(view.catalogue));
        topology = topology.stage(&proto::topics::EXPORTS, exports);
    }
    if roles.has(Role::Gateway) {
        topology = topology.stage(&REQUESTS, gateway::Idempotency::default);
        topology = topology.stage(&DELIVERIES, with(view, gateway::mailbox));
    }
    if roles.has(Role::Billing) {
        let holders = if config.kafka.is_some() { Holders::Cluster } else { Holders::ThisProcess };
        let accounts = move |view: View| billing::Accounts::new(view.catalogue, holders);
        topology = topology.stage(&ACCOUNTS, with(view, accounts));
    }
    if roles.has(Role::Admin) {
        topology = topology.stage(&ALERTS, with(view, |view| Alerts::new(view.catalogue)));
        let monitor = monitor.clone();
        topology = topology.stage(&TALLIES, move || monitor.traffic_stage());
        let catalogue::History { retention: max_age, max_size: max_bytes } = config.history;
        let retention = history::Retention { max_age, max_bytes };
        topology = topology.stage(&JOURNAL, move || History::new(retention));
    }
    topology
}

/// An engine builds a stage anew for each of its tasks.
fn with<S, B: Fn(View) -> S>(view: &View, build: B) -> impl Fn() -> S + use<S, B> {
    let view = view.clone();
    move || build(view.clone())
}
