//! The sockets' side: one idempotent producer for their records and notes, and this node's inbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Buf;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, Producer, ThreadedProducer};
use rdkafka::{Message, Offset};

use super::brake::Brake;
use super::client::{self, Log, Properties, SLICE};
use super::packing::{self, Kind, Packed, Packer, Unpacked};
use super::reports::{Reports, Waiting};
use super::{Shared, admin, native};
use crate::engine::Inbox;
use crate::error::During;
use crate::port::{Edge as _, Reply, Storing, Work};
use crate::topic::TaskId;
use crate::{Address, Error, Result, Signal};

/// A write is followed by a pause for each of its items, within bounds. A busy edge thus makes few,
/// large requests, while a peer with a small window is hardly slowed.
const PAUSE_PER_ITEM: Duration = Duration::from_micros(100);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
const WRITE_BYTES: usize = 4 << 20;
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBE_INTERVAL_UNREADY: Duration = Duration::from_millis(50);

const TUNING: Properties = &[("linger.ms", "0"), ("queue.buffering.max.kbytes", "65536")];
const RULES: Properties = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    // Outlasts a broker's failover. A record that is refused during one is often stored all the
    // same, and its sender's next try then makes a second message.
    ("message.timeout.ms", "20000"),
];

pub(super) fn run(shared: &Arc<Shared>, inbox: &mut Inbox) -> Result<()> {
    let producer = shared.cluster().client(TUNING, RULES, Reports::new(shared.clone()))?;
    let (brake, probed_at) = (Brake::default(), Instant::now());
    let mut edge = Edge { shared, producer, reader: None, brake, probed_at };
    let served = edge.serve(inbox);
    client::close(edge.reader.take());
    served?;
    if shared.is_ready() && native::flush(edge.producer.client(), SLICE) {
        // This thread ends last, so every stage has made its last commit.
        admin::trim(shared);
    }
    Ok(())
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Destination {
    Task(TaskId),
    Node(u64),
}

struct Edge<'a> {
    shared: &'a Shared,
    producer: ThreadedProducer<Reports>,
    reader: Option<BaseConsumer<Log>>,
    brake: Brake,
    probed_at: Instant,
}

impl Edge<'_> {
    fn serve(&mut self, inbox: &mut Inbox) -> Result<()> {
        while !inbox.stopping {
            let probe_interval =
                if self.shared.is_ready() { PROBE_INTERVAL } else { PROBE_INTERVAL_UNREADY };
            if self.probed_at.elapsed() >= probe_interval {
                self.probe();
            }
            self.read_inbox(inbox)?;
            let wait = probe_interval.saturating_sub(self.probed_at.elapsed());
            let first = inbox.next(if self.brake.is_on() { SHORTEST_PAUSE } else { wait });
            let started_at = Instant::now();
            let records = self.pack(first, inbox);
            if !records.is_empty() {
                let items: u32 = records.iter().map(|record| record.items).sum();
                records.into_iter().for_each(|record| self.send(record));
                let pause = (PAUSE_PER_ITEM * items).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                std::thread::sleep(pause.saturating_sub(started_at.elapsed()));
            }
            if let Some((_, why)) = self.producer.client().fatal_error() {
                return Err(Error::Interrupted(format!("the producer failed: {why}")));
            }
            self.producer.context().check()?;
        }
        Ok(())
    }

    fn pack(
        &mut self,
        mut work: Option<Work>,
        inbox: &mut Inbox,
    ) -> Vec<Packed<Destination, Waiting>> {
        let mut packer = Packer::<_, Waiting>::new();
        let (mut number, mut bytes) = (0, 0);
        let (is_behind, now) = (!self.shared.behind.is_empty(), Instant::now());
        for (stores, reply) in self.brake.release(is_behind, now) {
            bytes += self.pack_stores(&mut packer, number, stores, &reply);
            number += 1;
        }
        while let Some(next) = work {
            match next {
                Work::Store(stores, reply) => {
                    if let Some(stores) = self.brake.admit(stores, &reply, is_behind, now) {
                        bytes += self.pack_stores(&mut packer, number, stores, &reply);
                    }
                }
                Work::Tell(task, note) => {
                    bytes += note.len();
                    packer.add(Destination::Task(task), Kind::Note, &note);
                }
                Work::Post(to, note) => {
                    bytes += note.len();
                    let item = [&to.port.to_be_bytes()[..], &note].concat();
                    packer.add(Destination::Node(to.node), Kind::Post, &item);
                }
                Work::Wake | Work::Stop => {}
            }
            number += 1;
            work = if bytes < WRITE_BYTES { inbox.next(Duration::ZERO) } else { None };
        }
        packer.finish()
    }

    /// Returns their size.
    fn pack_stores(
        &self,
        packer: &mut Packer<Destination, Waiting>,
        work: usize,
        stores: Vec<Storing>,
        reply: &Reply,
    ) -> usize {
        let mut bytes = 0;
        for Storing { target, record, ticket } in stores {
            let Some(task) = self.shared.topics.task(&target) else {
                self.shared.topics.want(&target);
                reply.send(Signal::Refused(vec![ticket]));
                continue;
            };
            let record = record.into_bytes();
            bytes += record.len();
            packer.add(Destination::Task(task), Kind::Input, &record).add(work, reply, ticket);
        }
        bytes
    }

    fn send(&self, Packed { to, value, tag, .. }: Packed<Destination, Waiting>) {
        // Notes would be stale by the time that a broker is back.
        if !self.shared.is_ready() && !tag.is_probe {
            return;
        }
        let cluster = self.shared.cluster();
        let ((topic, partition), key) = match to {
            Destination::Task(task) => (cluster.input(&task), None),
            Destination::Node(node) => (cluster.inbox(node), Some(node.to_be_bytes())),
        };
        let mut record = BaseRecord::with_opaque_to(&topic, Box::new(tag));
        record.key = key.as_ref();
        if let Err((error, record)) =
            self.producer.send(record.partition(partition).payload(&value))
        {
            self.producer.context().report(&topic, Err(&error), *record.delivery_opaque);
        }
    }

    /// Learns whether records are being stored by writing an empty one to this node's inbox.
    fn probe(&mut self) {
        self.probed_at = Instant::now();
        if self.shared.topics.are_made() && self.producer.context().start_probe() {
            self.send(Packed {
                to: Destination::Node(self.shared.switchboard.node),
                value: packing::empty(Kind::Post),
                items: 0,
                tag: Waiting::probe(),
            });
        }
    }

    fn read_inbox(&mut self, inbox: &Inbox) -> Result<()> {
        let Shared { switchboard, log, .. } = self.shared;
        let Some(reader) = &self.reader else {
            let start = self.producer.context().inbox_start();
            self.reader = start.map(|start| self.open_inbox(start, inbox)).transpose()?;
            return Ok(());
        };
        while let Some(polled) = reader.poll(Duration::ZERO) {
            // The client has logged the error, and tries again by itself.
            let Ok(record) = polled else { continue };
            if record.key() != Some(&switchboard.node.to_be_bytes()) {
                continue;
            }
            let Unpacked::Items(Kind::Post, items) =
                packing::unpack(record.payload().unwrap_or_default())
            else {
                log.complain(format_args!("skipped an unreadable record in {}", record.topic()));
                continue;
            };
            for mut note in items {
                if let Ok(port) = note.try_get_u64() {
                    switchboard.deliver(Address { node: switchboard.node, port }, note);
                }
            }
        }
        Ok(())
    }

    fn open_inbox(&self, start: i64, inbox: &Inbox) -> Result<BaseConsumer<Log>> {
        let cluster = self.shared.cluster();
        let group = cluster.name("inbox");
        let rules = [("group.id", &*group), ("auto.offset.reset", "latest")];
        let tuning = [("fetch.wait.max.ms", "1000")];
        let mut reader = cluster.consumer(&tuning, &rules, self.shared.log.clone())?;
        let edge = inbox.sender.clone();
        reader.set_nonempty_callback(move || edge.send(Work::Wake));
        let (topic, partition) = cluster.inbox(self.shared.switchboard.node);
        let start = client::position(&topic, partition, Offset::Offset(start))?;
        reader.assign(&start).during("opening the inbox")?;
        inbox.sender.send(Work::Wake);
        Ok(reader)
    }
}
