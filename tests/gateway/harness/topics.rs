//! A node's Kafka topics, as a stranger with access to the brokers has them.

use std::collections::BTreeSet;
use std::fs;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::{Gateway, PATIENCE};

pub struct Topics {
    pub brokers: String,
    prefix: String,
}

pub struct Record {
    /// Without the prefix.
    pub topic: String,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

impl Topics {
    /// `None` on the embedded engine.
    pub fn of(gateway: &Gateway) -> Option<Self> {
        let file = fs::read_to_string(gateway.dir().join("smsluice.toml")).unwrap();
        let kafka = file.parse::<toml::Table>().unwrap().remove("kafka")?;
        let brokers = kafka["brokers"].as_array()?.iter().flat_map(toml::Value::as_str);
        let prefix = format!("{}.", kafka["topic_prefix"].as_str()?);
        Some(Self { brokers: Vec::from_iter(brokers).join(","), prefix })
    }

    pub fn public(&self) -> String {
        format!("{}events", self.prefix)
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.brokers).clone()
    }

    /// What all of them hold, committed or not.
    pub fn records(&self) -> Vec<Record> {
        let reader: BaseConsumer = (self.client())
            .set("group.id", format!("{}stranger", self.prefix))
            .set("isolation.level", "read_uncommitted")
            .set("auto.offset.reset", "earliest")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "10")
            .create()
            .unwrap();
        let (all, mut records) = (reader.fetch_metadata(None, PATIENCE).unwrap(), Vec::new());
        for topic in all.topics() {
            let Some(name) = topic.name().strip_prefix(&self.prefix) else { continue };
            // A topic at a time, since the end of a partition does not say whose it is.
            let mut unread = BTreeSet::from_iter(topic.partitions().iter().map(|it| it.id()));
            let mut starts = TopicPartitionList::new();
            for &partition in &unread {
                starts.add_partition_offset(topic.name(), partition, Offset::Beginning).unwrap();
            }
            reader.assign(&starts).unwrap();
            while !unread.is_empty() {
                match reader.poll(PATIENCE).expect("the broker has stopped answering") {
                    Ok(record) => records.push(Record {
                        topic: name.into(),
                        key: record.key().unwrap_or_default().into(),
                        value: record.payload().unwrap_or_default().into(),
                    }),
                    Err(KafkaError::PartitionEOF(partition)) => _ = unread.remove(&partition),
                    Err(error) => panic!("{error}"),
                }
            }
        }
        records
    }

    /// Writes these keys and values to the public topic.
    pub fn forge<'a>(&self, records: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) {
        let (writer, topic) = (self.client().create::<BaseProducer>().unwrap(), self.public());
        for (key, value) in records {
            writer.send(BaseRecord::to(&topic).key(key).payload(value)).unwrap();
        }
        writer.flush(PATIENCE).unwrap();
    }
}
