//! The engine through its ports, on a real disk, with two toy stages.

mod engine;
mod public;

use std::fs;
use std::task::{Context as TaskContext, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use prost::Message;

use super::*;
use crate::{Context, DueRow, Error, Outgoing, Port, Signal, Stage, Table, Topic};

const PATIENCE: Duration = Duration::from_secs(20);
const FOR_EVER: Retention = Retention { max_age: Duration::MAX, max_bytes: u64::MAX };

const ORDERS: Topic<Order> = Topic::hashed("orders").intake();
const SUMS: Topic<Order> = Topic::per_key("sums");
const TOTALS: PublicTopic<u64> = PublicTopic::new("totals");
const ROWS: Table<Order> = Table::new(0);

#[derive(Clone, PartialEq, Message)]
struct Order {
    #[prost(uint64, tag = "1")]
    amount: u64,
    #[prost(uint64, tag = "2")]
    delay_ms: u64,
    /// Who is told the new total.
    #[prost(message, optional, tag = "3")]
    from: Option<Address>,
}

/// Passes each order on after its delay.
struct Delay;

impl Stage for Delay {
    type Input = Order;
    type Note = ();

    fn process(&mut self, order: Order, cx: &mut Context) -> Result<()> {
        match order.delay_ms {
            0 => cx.emit(&SUMS, |_| b"a", order),
            delay => {
                let due = cx.now() + Duration::from_millis(delay);
                ROWS.put(cx, &order.amount.to_be_bytes(), &order, Some(due))?;
            }
        }
        Ok(())
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        cx.emit(&SUMS, |_| b"a", ROWS.claim(&row)?.unwrap().1);
        Ok(())
    }
}

/// Adds orders up and publishes each total. A note asks for the total.
struct Sum;

impl Stage for Sum {
    type Input = Order;
    type Note = Address;

    fn process(&mut self, order: Order, cx: &mut Context) -> Result<()> {
        let amount = order.amount + ROWS.get(cx, b"")?.unwrap_or_default().amount;
        cx.publish(&TOTALS, b"", &amount);
        order.from.inspect(|from| cx.post(*from, &amount));
        ROWS.put(cx, b"", &Order { amount, ..Order::default() }, None)
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        unreachable!("the total has no due time")
    }

    fn on_note(&mut self, asker: Address, cx: &mut Context) -> Result<()> {
        cx.post(asker, &ROWS.get(cx, b"")?.unwrap_or_default().amount);
        Ok(())
    }
}

fn settings(dir: &Path) -> Settings {
    Settings {
        data_dir: dir.into(),
        min_free_bytes: 0,
        drain_timeout: PATIENCE,
        retention: FOR_EVER,
    }
}

fn topology() -> Topology {
    Topology::default().stage(&ORDERS, || Delay).stage(&SUMS, || Sum).public(&TOTALS)
}

/// An engine and one socket's port.
struct Running {
    engine: Engine,
    port: Port,
}

impl Running {
    fn at(dir: &Path) -> Self {
        Self::with(settings(dir), topology())
    }

    fn with(settings: Settings, topology: Topology) -> Self {
        let engine = start(settings, topology).unwrap();
        Self { port: engine.node().port(), engine }
    }

    fn send(&self, fill: impl FnOnce(&mut Outgoing)) {
        let mut outgoing = Outgoing::default();
        fill(&mut outgoing);
        self.port.send(&mut outgoing);
    }

    fn signal(&mut self) -> Signal {
        block_on(std::future::poll_fn(|cx| self.port.poll_signal(cx)))
    }

    fn note(&mut self) -> u64 {
        match self.signal() {
            Signal::Note(note) => u64::decode(note).unwrap(),
            other => panic!("{other:?} came in place of a note"),
        }
    }

    fn store(&mut self, order: Order) {
        self.send(|outgoing| outgoing.store(&ORDERS, b"", &order, 7));
        let signal = self.signal();
        assert!(matches!(&signal, Signal::Stored(tickets) if tickets == &[7]), "{signal:?}");
    }

    fn add(&mut self, amount: u64) {
        self.store(Order { amount, ..Order::default() });
    }

    /// Once this is answered, all earlier commits are also published.
    fn total(&mut self) -> u64 {
        self.send(|outgoing| outgoing.tell(&SUMS, b"a", Reach::ThisNode, &self.port.address()));
        self.note()
    }

    fn stop(self) {
        self.engine.stop().unwrap();
    }

    fn failure(mut self) -> String {
        block_on(self.engine.failed());
        assert!(!self.engine.node().is_ready());
        fatal(self.engine.stop())
    }
}

fn fatal<T>(result: Result<T>) -> String {
    match result.map(drop) {
        Err(Error::Fatal(why)) => why,
        other => panic!("{other:?} is not fatal"),
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, started) = (Waker::from(Arc::new(Unpark(thread::current()))), Instant::now());
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut TaskContext::from_waker(&waker)) {
            return value;
        }
        thread::park_timeout(PATIENCE.checked_sub(started.elapsed()).expect("nothing came"));
    }
}

/// What a kill would leave of a node's folder.
fn as_if_killed(dir: &Path) -> tempfile::TempDir {
    fn copy(from: &Path, to: &Path) {
        if !from.is_dir() {
            fs::copy(from, to).unwrap();
            return;
        }
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(|entry| entry.unwrap()) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    }
    let image = tempfile::tempdir().unwrap();
    copy(dir, image.path());
    image
}

fn last_segment(dir: &Path, name: &str) -> PathBuf {
    segment::list(&dir.join(EMBEDDED).join(name)).unwrap().pop().unwrap().1
}

fn published(dir: &Path) -> Vec<u64> {
    let mut totals = Vec::new();
    let each = |record: Option<Bytes>| {
        totals.extend(record.map(|record| u64::decode(record).unwrap()));
        ControlFlow::Continue(())
    };
    follow(dir, &TOTALS, Span { from_start: true, follow: false }, each).unwrap();
    totals
}
