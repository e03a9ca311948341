//! The engine that the configuration selects.

use std::ops::ControlFlow;

use catalogue::Config;
use prost::bytes::Bytes;
use proto::topics::EVENTS;
use stream::{Error, Result, Span, embedded};

pub fn follow_events(
    config: &Config,
    span: Span,
    each: impl FnMut(Option<Bytes>) -> ControlFlow<()>,
) -> Result<()> {
    match &config.kafka {
        None => embedded::follow(&config.node.data_dir, &EVENTS, span, each),
        Some(_) => Err(Error::Fatal("this build has no Kafka engine; remove [kafka]".into())),
    }
}
