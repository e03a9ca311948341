//! What a socket may rely on.

use std::sync::mpsc;

use super::*;

#[test]
fn what_is_stored_survives_a_kill_and_a_clean_stop() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Running::at(dir.path());
    node.add(1);
    node.stop();
    assert_eq!(last_segment(dir.path(), "log").metadata().unwrap().len(), 0);

    let mut node = Running::at(dir.path());
    node.add(10);
    let image = as_if_killed(dir.path());
    node.stop();
    for dir in [dir, image] {
        let mut node = Running::at(dir.path());
        assert_eq!(node.total(), 11);
        node.stop();
        assert_eq!(published(dir.path()), [1, 11]);
    }
}

#[test]
fn large_commits_are_answered_in_order_and_survive_a_kill_and_a_stop() {
    const BATCH: u64 = 10_000;
    let dir = tempfile::tempdir().unwrap();
    let mut node = Running::at(dir.path());
    node.add(0);
    let send = |node: &Running, batch: u64| {
        node.send(|outgoing| {
            for ticket in batch * BATCH..(batch + 1) * BATCH {
                outgoing.store_whole(&ORDERS, b"", Order { amount: 1, ..Order::default() }, ticket);
            }
        });
    };
    // One batch ahead, so that the next arrives while a commit is being written.
    send(&node, 0);
    for batch in 0..4 {
        send(&node, batch + 1);
        let stored = Vec::from_iter(batch * BATCH..(batch + 1) * BATCH);
        assert!(matches!(node.signal(), Signal::Stored(tickets) if tickets == stored));
    }
    assert!(matches!(node.signal(), Signal::Stored(_)));
    let image = as_if_killed(dir.path());
    send(&node, 5);
    node.stop();
    assert!(published(dir.path()).into_iter().eq(0..=6 * BATCH));

    let mut node = Running::at(image.path());
    let total = node.total();
    node.stop();
    assert!(total == 5 * BATCH && published(image.path()).into_iter().eq(0..=total));
}

#[test]
fn a_due_time_outlives_a_restart_and_fires_once() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Running::at(dir.path());
    node.store(Order { amount: 1, delay_ms: 300, from: None });
    node.store(Order { amount: 10, delay_ms: 3_600_000, from: None });
    node.stop();

    let node = Running::at(dir.path());
    let started = Instant::now();
    let until_one = |record: Option<Bytes>| match record {
        None if started.elapsed() < PATIENCE => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    follow(dir.path(), &TOTALS, Span { from_start: true, follow: true }, until_one).unwrap();
    node.stop();
    Running::at(dir.path()).stop();
    assert_eq!(published(dir.path()), [1]);
}

/// Posts a note for each order, then fails on the unlucky one as a disk might.
struct Unlucky;

impl Stage for Unlucky {
    type Input = Order;
    type Note = Address;

    fn process(&mut self, order: Order, cx: &mut Context) -> Result<()> {
        Sum.process(order.clone(), cx)?;
        if order.amount == 13 { Err(Error::Interrupted("bad luck".into())) } else { Ok(()) }
    }

    fn on_due(&mut self, row: DueRow, cx: &mut Context) -> Result<()> {
        Sum.on_due(row, cx)
    }
}

#[test]
fn an_interrupted_commit_is_refused_leaves_no_trace_and_service_resumes() {
    let dir = tempfile::tempdir().unwrap();
    let topology = Topology::default().stage(&ORDERS, || Unlucky).public(&TOTALS);
    let mut node = Running::with(settings(dir.path()), topology);
    node.add(1);
    let from = Some(node.port.address());
    let order = |amount| Order { amount, delay_ms: 0, from };
    node.send(|outgoing| {
        outgoing.store(&ORDERS, b"", &order(100), 1);
        outgoing.store(&ORDERS, b"", &order(13), 2);
    });
    assert!(matches!(node.signal(), Signal::Refused(tickets) if tickets == [1, 2]));

    let started = Instant::now();
    loop {
        node.send(|outgoing| outgoing.store(&ORDERS, b"", &order(10), 3));
        match node.signal() {
            Signal::Refused(_) => assert!(started.elapsed() < PATIENCE),
            Signal::Stored(_) => break,
            Signal::Note(_) => panic!("a note left before its commit"),
        }
    }
    assert_eq!(node.note(), 11);
    node.stop();
    assert_eq!(published(dir.path()), [1, 11]);
}

#[test]
fn a_low_disk_refuses_new_work_only() {
    let dir = tempfile::tempdir().unwrap();
    let low = Settings { min_free_bytes: u64::MAX, ..settings(dir.path()) };
    let mut node = Running::with(low, topology());
    node.send(|outgoing| {
        outgoing.store(&ORDERS, b"", &Order { amount: 1, ..Order::default() }, 1);
        outgoing.store(&SUMS, b"a", &Order { amount: 10, ..Order::default() }, 2);
    });
    assert!(matches!(node.signal(), Signal::Refused(tickets) if tickets == [1]));
    assert!(matches!(node.signal(), Signal::Stored(tickets) if tickets == [2]));
    assert_eq!((node.total(), node.engine.node().is_ready()), (10, false));
    node.stop();
}

/// Is drained only once it has had a note after being asked to drain.
struct Lingering {
    asked: mpsc::Sender<Address>,
    drained: bool,
}

impl Stage for Lingering {
    type Input = Order;
    type Note = Order;

    fn process(&mut self, _: Order, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_due(&mut self, _: DueRow, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn on_note(&mut self, order: Order, cx: &mut Context) -> Result<()> {
        self.drained = true;
        Sum.process(order, cx)
    }

    fn drain(&mut self, cx: &mut Context) {
        self.asked.send(cx.address()).unwrap();
    }

    fn is_drained(&self) -> bool {
        self.drained
    }
}

fn lingering(settings: Settings) -> (Running, mpsc::Receiver<Address>) {
    let (asked, asks) = mpsc::channel();
    let stage = move || Lingering { asked: asked.clone(), drained: false };
    let mut node =
        Running::with(settings, Topology::default().stage(&ORDERS, stage).public(&TOTALS));
    node.add(0);
    (node, asks)
}

#[test]
fn a_stop_waits_for_tasks_to_drain_and_commits_what_they_do() {
    let dir = tempfile::tempdir().unwrap();
    let (Running { engine, port }, asks) = lingering(settings(dir.path()));
    let stopping = thread::spawn(|| engine.stop());
    let mut outgoing = Outgoing::default();
    outgoing.post(asks.recv_timeout(PATIENCE).unwrap(), &Order { amount: 5, ..Order::default() });
    port.send(&mut outgoing);
    stopping.join().unwrap().unwrap();
    assert_eq!(published(dir.path()), [5]);
}

#[test]
fn a_task_that_never_drains_holds_a_stop_only_until_the_deadline() {
    let dir = tempfile::tempdir().unwrap();
    let hurried = Settings { drain_timeout: Duration::from_millis(20), ..settings(dir.path()) };
    let (node, _asks) = lingering(hurried);
    node.stop();
}

#[test]
fn a_folder_in_use_is_refused_until_its_node_stops() {
    let dir = tempfile::tempdir().unwrap();
    let node = Running::at(dir.path());
    assert!(fatal(start(settings(dir.path()), topology())).contains("another process"));
    node.stop();
    Running::at(dir.path()).stop();
}

#[test]
fn a_newer_format_is_refused_by_the_engine_and_by_readers() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("format"), (crate::FORMAT + 1).to_string()).unwrap();
    assert!(fatal(start(settings(dir.path()), topology())).contains("newer version"));
    let span = Span { from_start: true, follow: false };
    let read = follow(dir.path(), &TOTALS, span, |_| ControlFlow::Continue(()));
    assert!(fatal(read).contains("newer version"));
}

#[test]
fn a_damaged_log_stops_the_engine_and_names_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Running::at(dir.path());
    (1..=2).for_each(|amount| node.add(amount));
    let image = as_if_killed(dir.path());
    node.stop();

    let path = last_segment(image.path(), "log");
    let mut bytes = fs::read(&path).unwrap();
    bytes[segment::HEADER] ^= 1;
    bytes.truncate(4096);
    fs::write(&path, bytes).unwrap();
    let why = Running::at(image.path()).failure();
    assert!(why.contains(&format!("{} is damaged", path.display())), "{why}");
}

#[test]
fn state_that_no_stage_reads_is_refused_and_kept() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Running::at(dir.path());
    node.add(1);
    node.stop();
    let fewer = Topology::default().stage(&ORDERS, || Delay);
    assert!(Running::with(settings(dir.path()), fewer).failure().contains("sums.a"));
    let mut node = Running::at(dir.path());
    assert_eq!(node.total(), 1);
    node.stop();
}
