//! The stages on their topics, on the engine that the configuration selects.

use std::ops::ControlFlow;

use assembler::Assembler;
use catalogue::{Config, Current, Kafka};
use prost::bytes::Bytes;
use proto::topics::{DELIVERIES, EVENTS, OUTBOUND, PARTS, RESULTS};
use receipts::Receipts;
use stream::{Engine, Result, Span, Topology, embedded, kafka};

pub fn start(config: &Config, catalogue: &Current) -> Result<Engine> {
    let (node, events, topology) = (&config.node, &config.events, topology(config, catalogue));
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
                cluster: cluster(table),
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
        Some(table) => kafka::follow(&cluster(table), &EVENTS, span, each),
    }
}

fn topology(config: &Config, catalogue: &Current) -> Topology {
    let include_text = config.events.include_text;
    let suppliers = config.catalogue.suppliers().map(|supplier| supplier.name.clone()).collect();
    Topology::default()
        .stage(&PARTS, with(catalogue, move |catalogue| Assembler::new(catalogue, include_text)))
        .stage_per_key(&OUTBOUND, suppliers, with(catalogue, smpp_connector::stage))
        .stage(&RESULTS, with(catalogue, Receipts::new))
        .stage(&DELIVERIES, with(catalogue, gateway::mailbox))
        .public(&EVENTS)
}

/// An engine builds a stage anew for each of its tasks.
fn with<S, B: Fn(Current) -> S>(catalogue: &Current, build: B) -> impl Fn() -> S + use<S, B> {
    let catalogue = catalogue.clone();
    move || build(catalogue.clone())
}

fn cluster(table: &Kafka) -> kafka::Cluster {
    let properties = table.properties.iter();
    kafka::Cluster {
        brokers: table.brokers.clone(),
        topic_prefix: table.topic_prefix.clone(),
        properties: properties.map(|(name, value)| (name.clone(), value.expose().into())).collect(),
    }
}
