//! Reads a public topic, as any stranger could.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::Cluster;
use super::client::Log;
use crate::error::During;
use crate::{Error, PublicTopic, Result, Span};

const TIMEOUT: Duration = Duration::from_secs(10);
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

/// Reads committed records, in order for each key. `each` gets `None` whenever there is nothing
/// more for now.
pub fn follow<R>(
    cluster: &Cluster,
    topic: &PublicTopic<R>,
    span: Span,
    mut each: impl FnMut(Option<Bytes>) -> ControlFlow<()>,
) -> Result<()> {
    let (topic, group) = (cluster.name(topic.name), cluster.name("follow"));
    let reading = format!("reading {topic} from {}", cluster.brokers.join(", "));
    let rules = [
        ("group.id", &*group),
        ("auto.offset.reset", "earliest"),
        ("enable.partition.eof", "true"),
    ];
    let reader = cluster.consumer(&[], &rules, Log::default())?;
    let metadata = reader.fetch_metadata(Some(&topic), TIMEOUT).during(&reading)?;

    let started_at = Instant::now();
    let mut starts = TopicPartitionList::new();
    // The partitions that still hold records from before we began, and where those end.
    let mut unread = BTreeMap::new();
    for partition in metadata.topics().iter().flat_map(|topic| topic.partitions()) {
        let (oldest, end) = loop {
            match reader.fetch_watermarks(&topic, partition.id(), TIMEOUT) {
                // A new topic's leader takes a moment to appear.
                Err(_) if started_at.elapsed() < TIMEOUT => std::thread::sleep(FOLLOW_INTERVAL),
                bounds => break bounds.during(&reading)?,
            }
        };
        let start = if span.from_start { oldest } else { end };
        starts
            .add_partition_offset(&topic, partition.id(), Offset::Offset(start))
            .during(&reading)?;
        unread.extend((start < end).then_some((partition.id(), end)));
    }
    if starts.count() == 0 {
        return Err(Error::Fatal(format!(
            "there is no topic {topic}; has a node run with this kafka.topic_prefix?"
        )));
    }
    reader.assign(&starts).during(&reading)?;

    let mut wait = Duration::ZERO;
    while span.follow || !unread.is_empty() {
        let next = match reader.poll(std::mem::take(&mut wait)) {
            Some(Ok(record)) => {
                if unread.get(&record.partition()).is_some_and(|end| record.offset() + 1 >= *end) {
                    unread.remove(&record.partition());
                }
                Some(Bytes::copy_from_slice(record.payload().unwrap_or_default()))
            }
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                unread.remove(&partition);
                continue;
            }
            Some(Err(error)) if !span.follow => return Err(error).during(&reading),
            // The client has logged any error, and tries again by itself.
            Some(Err(_)) | None => {
                wait = FOLLOW_INTERVAL;
                if !unread.is_empty() {
                    continue;
                }
                None
            }
        };
        if each(next).is_break() {
            return Ok(());
        }
    }
    // There is nothing left to break off.
    let _ = each(None);
    Ok(())
}
