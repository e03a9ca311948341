//! Two small stages, and nodes that run them.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;
use rdkafka::ClientConfig;
use rdkafka::config::FromClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use stream::kafka::{self, Cluster, Settings};
use stream::*;

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const KEYS: u64 = 16;
pub const LANES: [&str; 2] = ["even", "odd"];

pub const ITEMS: Topic<Item> = Topic::hashed("items");
pub const COUNTED: Topic<Item> = Topic::per_key("counted");
pub const SEEN: PublicTopic<Item> = PublicTopic::new("seen");
/// A note that only looks for a task.
pub const LOOK: Address = Address { node: 0, port: 1 };
const COUNTS: Table<u64> = Table::new(1);
const TIMERS: Table<Item> = Table::new(2);

#[derive(Clone, PartialEq, Message)]
pub struct Item {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// How many items with its key came before it.
    #[prost(uint64, tag = "2")]
    pub rank: u64,
    /// Hold the item this long, unless another with its number comes.
    #[prost(uint64, tag = "3")]
    pub hold_ms: u64,
    #[prost(bytes = "bytes", tag = "4")]
    pub padding: Bytes,
    /// Fail once, as a disk or a broker might.
    #[prost(bool, tag = "5")]
    pub trip: bool,
    /// It ended the hold on an item with its number.
    #[prost(bool, tag = "6")]
    pub released: bool,
    /// Leave a row in its lane.
    #[prost(bool, tag = "7")]
    pub keep: bool,
}

pub fn item(number: u64) -> Item {
    Item { number, ..Item::default() }
}

pub fn key(number: u64) -> [u8; 1] {
    [(number % KEYS) as u8]
}

/// Ranks items within their key, and hands them on.
struct Counter {
    tripped: Arc<AtomicBool>,
}

impl Counter {
    fn count(item: Item, cx: &mut Context) -> Result<()> {
        let rank = COUNTS.get(cx, &key(item.number))?.unwrap_or(0);
        COUNTS.put(cx, &key(item.number), &(rank + 1), None)?;
        cx.emit(&COUNTED, |it| LANES[it.number as usize % 2].as_bytes(), Item { rank, ..item });
        Ok(())
    }
}

impl Stage for Counter {
    type Input = Item;
    type Note = Address;

    fn process(&mut self, item: Item, cx: &mut Context) -> Result<()> {
        if item.trip && !self.tripped.swap(true, Ordering::Relaxed) {
            return Err(Error::Interrupted("tripped".into()));
        }
        let number = item.number.to_be_bytes();
        if item.hold_ms > 0 {
            let due = cx.now() + Duration::from_millis(item.hold_ms);
            return TIMERS.put(cx, &number, &item, Some(due));
        }
        let released = TIMERS.take(cx, &number)?.is_some();
        Self::count(Item { released, ..item }, cx)
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        TIMERS.claim(&row)?.map_or(Ok(()), |(_, item)| Self::count(item, cx))
    }

    fn on_note(&mut self, asker: Address, cx: &mut Context) -> Result<()> {
        cx.post(asker, &cx.address());
        Ok(())
    }
}

/// Publishes items. Once it has been asked, it drains only when the asker agrees.
#[derive(Default)]
struct Publisher {
    asker: Option<Address>,
}

impl Stage for Publisher {
    type Input = Item;
    type Note = Address;

    fn process(&mut self, item: Item, cx: &mut Context) -> Result<()> {
        if item.keep {
            COUNTS.put(cx, b"kept", &1, None)?;
        }
        cx.publish(&SEEN, &key(item.number), &item);
        Ok(())
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_note(&mut self, asker: Address, cx: &mut Context) -> Result<()> {
        if asker == LOOK {
            return Ok(());
        }
        self.asker = Some(asker).filter(|asker| *asker != Address::default());
        match self.asker {
            Some(asker) => cx.post(asker, &cx.address()),
            None => cx.publish(&SEEN, &key(0), &item(0)),
        }
        Ok(())
    }

    fn drain(&mut self, cx: &mut Context) {
        self.asker.inspect(|asker| cx.post(*asker, &Address::default()));
    }

    fn is_drained(&self) -> bool {
        self.asker.is_none()
    }
}

pub fn topology(lanes: &[&str]) -> Topology {
    let tripped = Arc::new(AtomicBool::new(false));
    let lanes = lanes.iter().map(ToString::to_string).collect();
    Topology::default()
        .stage(&ITEMS, move || Counter { tripped: tripped.clone() })
        .stage_per_key(&COUNTED, lanes, Publisher::default)
        .public(&SEEN)
}

pub fn until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn within<T>(time: Duration, future: impl Future<Output = T>) -> Option<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(time, future).await.ok() })
}

pub fn signal(port: &mut Port, time: Duration) -> Option<Signal> {
    within(time, std::future::poll_fn(|cx| port.poll_signal(cx)))
}

pub fn store(engine: &Engine, items: impl IntoIterator<Item = Item>) {
    let (mut port, mut outgoing) = (engine.node().port(), Outgoing::default());
    let mut unanswered = 0;
    for item in items {
        unanswered += 1;
        outgoing.store(&ITEMS, &key(item.number), &item, item.number);
    }
    port.send(&mut outgoing);
    while unanswered > 0 {
        match signal(&mut port, PATIENCE) {
            Some(Signal::Stored(tickets)) => unanswered -= tickets.len(),
            other => panic!("expected Stored, got {other:?}"),
        }
    }
}

/// Asks a task for its address, once.
pub fn ask(port: &mut Port, topic: &Topic<Item>, key: &[u8], reach: Reach) -> Option<Address> {
    let mut outgoing = Outgoing::default();
    outgoing.tell(topic, key, reach, &port.address());
    port.send(&mut outgoing);
    match signal(port, Duration::from_secs(1))? {
        Signal::Note(note) => Some(Address::decode(note).unwrap()),
        other => panic!("expected a note, got {other:?}"),
    }
}

/// A prefix of its own on the test broker, and data folders.
pub struct Rig {
    pub cluster: Cluster,
    pub dir: tempfile::TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let brokers = std::env::var("SMSLUICE_TEST_KAFKA");
        Self::at(&brokers.expect("set SMSLUICE_TEST_KAFKA to a broker's host:port"))
    }

    pub fn at(brokers: &str) -> Self {
        let cluster = Cluster {
            brokers: brokers.split(',').map(String::from).collect(),
            topic_prefix: format!("test-{:08x}", fastrand::u32(..)),
            properties: Vec::new(),
        };
        Self { cluster, dir: tempfile::tempdir().unwrap() }
    }

    pub fn settings(&self, node: &str) -> Settings {
        Settings {
            cluster: self.cluster.clone(),
            data_dir: self.dir.path().join(node),
            partitions: Some(2),
            replication: None,
            drain_timeout: PATIENCE,
            public_retention: Duration::from_secs(3600),
        }
    }

    pub fn start(&self, node: &str) -> Engine {
        self.start_with(self.settings(node), topology(&LANES))
    }

    pub fn start_with(&self, settings: Settings, topology: Topology) -> Engine {
        let engine = kafka::start(settings, topology).unwrap();
        until("the node to be ready", || engine.node().is_ready().then_some(()));
        engine
    }

    pub fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.cluster.brokers.join(",")).clone()
    }

    pub fn client<C: FromClientConfig>(&self) -> C {
        self.config().create().unwrap()
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.cluster.topic_prefix)
    }

    /// Each try has a client of its own, since a client remembers what it did not find.
    pub fn await_partition(&self, topic: &str, partition: i32) {
        until(topic, || {
            let producer = self.client::<BaseProducer>();
            producer.client().fetch_watermarks(topic, partition, Duration::from_secs(2)).ok()
        });
    }

    /// Writes to partition 0, as a stranger would.
    pub fn write(&self, topic: &str, value: &[u8]) {
        let (producer, topic) = (self.client::<BaseProducer>(), self.topic(topic));
        producer.send(BaseRecord::to(&topic).partition(0).key("key").payload(value)).unwrap();
        producer.flush(PATIENCE).unwrap();
    }

    /// All of a topic, once it has this many records.
    pub fn read(&self, topic: &'static str, count: usize) -> Vec<Bytes> {
        let (mut records, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        let span = Span { from_start: true, follow: true };
        kafka::follow(&self.cluster, &PublicTopic::<()>::new(topic), span, |record| {
            assert!(Instant::now() < deadline, "{topic} has {} of {count} records", records.len());
            let done = record.is_none() && records.len() >= count;
            records.extend(record);
            if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .unwrap();
        records
    }

    pub fn seen(&self, count: usize) -> Vec<Item> {
        self.read("seen", count).into_iter().map(|item| Item::decode(item).unwrap()).collect()
    }

    /// Each number came out once, and no key's count skipped or repeated.
    pub fn assert_seen_once(&self, numbers: Range<u64>) {
        let seen = self.seen(numbers.clone().count());
        let mut counts = BTreeMap::<_, u64>::new();
        for item in &seen {
            let count = counts.entry(key(item.number)).or_default();
            assert_eq!(item.rank, *count, "the rank of item {}", item.number);
            *count += 1;
        }
        let mut found: Vec<_> = seen.iter().map(|item| item.number).collect();
        found.sort_unstable();
        assert_eq!(found, numbers.collect::<Vec<_>>());
    }
}

/// Why the engine stops by itself.
pub fn failure(mut engine: Engine) -> String {
    within(PATIENCE, engine.failed()).expect("the engine should fail");
    match engine.stop() {
        Err(Error::Fatal(why)) => why,
        other => panic!("expected a fatal error, got {other:?}"),
    }
}
