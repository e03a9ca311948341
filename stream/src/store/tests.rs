//! The store against a plain map.

use std::path::Path;
use std::sync::mpsc;

use super::*;

type Change = (Vec<u8>, Option<Row>);

/// A store on a real disk, with the log that an engine would keep for it.
struct Rig {
    store: Store,
    checkpointer: Checkpointer,
    log: Vec<Change>,
    /// Holds the running checkpoint open, beside the length of log that it covers.
    running: Option<(mpsc::Sender<()>, usize)>,
}

impl Rig {
    fn open(dir: &Path, log: Vec<Change>) -> Self {
        let disk = Disk::open(dir).unwrap();
        let mut store = Store::on(disk.shelf("task.0").unwrap());
        log.iter().for_each(|(key, row)| store.replay(key, row.clone()).unwrap());
        Self { store, checkpointer: Checkpointer::new(disk), log, running: None }
    }

    /// The log is not cut, so what a running checkpoint wrote is replayed over itself.
    fn crash(mut self, dir: &Path) -> Self {
        self.running = None;
        let log = std::mem::take(&mut self.log);
        drop(self);
        Self::open(dir, log)
    }

    fn commit(&mut self) {
        self.store.commit(|key, row| self.log.push((key.to_vec(), row.cloned())));
    }

    fn start_checkpoint(&mut self) {
        self.commit();
        let (hold, released) = mpsc::channel();
        let wait = move || {
            released.recv().unwrap_err();
            Ok(())
        };
        self.checkpointer.start([(&mut self.store, b"label".to_vec())].into_iter(), wait).unwrap();
        self.running = Some((hold, self.log.len()));
    }

    fn finish_checkpoint(&mut self) {
        if let Some(covered) = self.running.take().map(|(_, covered)| covered) {
            self.checkpointer.finish([&mut self.store].into_iter()).unwrap();
            self.log.drain(..covered);
        }
    }

    fn checkpoint(&mut self) {
        self.start_checkpoint();
        self.finish_checkpoint();
    }

    /// A checkpoint as it is taken after a long quiet time.
    fn quiet_checkpoint(&mut self) {
        self.checkpointer.started_at -= checkpoint::INTERVAL;
        assert!(self.checkpointer.poll([&mut self.store].into_iter()).unwrap());
        self.checkpoint();
    }
}

fn key(number: u32) -> Key {
    Key::from_slice(&[&[(number % 2) as u8][..], &number.to_be_bytes()].concat())
}

fn row(rng: &mut fastrand::Rng, due: Option<Timestamp>, bytes: usize) -> Row {
    Row { due, value: std::iter::repeat_with(|| rng.u8(..)).take(bytes).collect() }
}

fn size_of_files(path: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    // Background compaction may delete a file between the listing and the look at it.
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of_files(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.blocks() * 512),
    }
}

fn follows_the_model(seed: u64) {
    let (dir, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    let mut rig = Rig::open(dir.path(), Vec::new());
    let (mut model, mut committed) = (BTreeMap::<Key, Row>::new(), BTreeMap::new());
    let mut now = Timestamp(10_000);
    for step in 0..6000 {
        let at = format!("seed {seed}, step {step}");
        let key = key(rng.u32(..60));
        // Few distinct times, some past and some beyond the look-ahead, so that marks collide.
        let due = Timestamp(now.0.next_multiple_of(1000) + 1000 * rng.u64(..16) - 2000);
        let (due, bytes) = ((rng.u8(..4) > 0).then_some(due), rng.usize(..4));
        let row = row(&mut rng, due, bytes);
        match rng.u32(..1000) {
            0..300 => {
                let old = rig.store.set(key.clone(), Some(row.clone())).unwrap();
                assert_eq!(old, model.insert(key, row), "{at}");
            }
            300..450 if !model.contains_key(&key) => {
                rig.store.insert(key.clone(), row.clone());
                model.insert(key, row);
            }
            300..500 if model.get(&key).is_some_and(|row| row.due.is_none()) => {
                rig.store.remove(key.clone());
                model.remove(&key);
            }
            300..600 => {
                assert_eq!(rig.store.set(key.clone(), None).unwrap(), model.remove(&key), "{at}");
            }
            600..750 => assert_eq!(rig.store.get(&key).unwrap().as_ref(), model.get(&key), "{at}"),
            750..850 => {
                now = Timestamp(now.0 + rng.u64(..400) - 50);
                fire(&mut rig.store, &mut model, now, rng.usize(1..6), &at);
            }
            850..870 => {
                let mut expected: Vec<_> = model.clone().into_iter().collect();
                expected.retain(|(other, _)| other[0] == key[0]);
                assert_eq!(rig.store.scan(&key[..1]).unwrap(), expected, "{at}");
            }
            870..985 => {
                rig.commit();
                committed = model.clone();
            }
            985..998 if rig.running.is_some() => rig.finish_checkpoint(),
            985..998 => {
                rig.start_checkpoint();
                committed = model.clone();
            }
            _ => (rig, model) = (rig.crash(dir.path()), committed.clone()),
        }
        let earliest = model.values().filter_map(|row| row.due).min();
        assert!(earliest.is_none_or(|due| rig.store.next_due() <= due), "{at}");
    }
    rig.finish_checkpoint();
}

fn fire(store: &mut Store, model: &mut BTreeMap<Key, Row>, now: Timestamp, limit: usize, at: &str) {
    let marks = model.iter().filter_map(|(key, row)| Some((row.due?, key.clone())));
    let marks: BTreeSet<_> = marks.filter(|(due, _)| *due <= now).collect();
    let keys = store.due_keys(now, limit).unwrap();
    assert_eq!(keys, Vec::from_iter(marks.into_iter().take(limit).map(|mark| mark.1)), "{at}");
    for key in &keys {
        let value = store.take_if_due(key, now).unwrap();
        assert_eq!(value, model.remove(key).map(|row| row.value), "{at}");
    }
    assert!(keys.len() == limit || store.next_due() > now, "{at}: it would wake for nothing");
}

#[test]
fn it_behaves_as_a_map_through_commits_checkpoints_due_times_and_crashes() {
    (1..=3).for_each(follows_the_model);
}

#[test]
fn a_row_that_dies_before_its_commit_is_never_logged() {
    let (mut store, row) = (Store::default(), Row { due: Some(Timestamp(5)), value: "x".into() });
    store.insert(key(1), row);
    store.set(key(1), None).unwrap();
    store.commit(|key, _| panic!("logged {key:?}"));
    assert_eq!((store.hot_bytes(), store.hot.dues.len()), (0, 0));
}

#[test]
fn a_row_that_dies_before_a_checkpoint_never_reaches_the_disk() {
    let dir = tempfile::tempdir().unwrap();
    let mut rig = Rig::open(dir.path(), Vec::new());
    rig.store.insert(key(1), Row { due: Some(Timestamp(5)), value: "x".into() });
    rig.commit();
    rig.store.set(key(1), None).unwrap();
    rig.checkpoint();
    assert_eq!(rig.store.shelf.as_ref().unwrap().label().unwrap(), None);
}

#[test]
fn a_discarded_shelf_comes_back_empty() {
    let dir = tempfile::tempdir().unwrap();
    let mut rig = Rig::open(dir.path(), Vec::new());
    rig.store.insert(key(1), Row { due: None, value: "x".into() });
    rig.checkpoint();
    rig.checkpointer.disk().discard("task.0").unwrap();
    assert_eq!(rig.checkpointer.disk().shelf("task.0").unwrap().label().unwrap(), None);
    assert_eq!(rig.crash(dir.path()).store.get(&key(1)).unwrap(), None);
}

#[test]
fn the_disk_is_reclaimed_once_a_backlog_has_drained() {
    const BATCHES: u32 = 6;
    const BATCH: u32 = 1000;
    for restart in [false, true] {
        let (dir, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut rig = Rig::open(dir.path(), Vec::new());
        let survivor = row(&mut rng, None, 10);
        rig.store.insert(key(u32::MAX), survivor.clone());
        for batch in 0..BATCHES {
            for number in batch * BATCH..(batch + 1) * BATCH {
                rig.store.insert(key(number), row(&mut rng, Some(Timestamp(1)), 500));
            }
            rig.checkpoint();
        }
        let full = size_of_files(dir.path());
        assert!(full > u64::from(BATCHES * BATCH * 500));

        for _ in 0..2 {
            for key in rig.store.due_keys(Timestamp(1), (BATCHES * BATCH / 2) as usize).unwrap() {
                rig.store.take_if_due(&key, Timestamp(1)).unwrap().unwrap();
            }
            rig.checkpoint();
        }
        if restart {
            rig = rig.crash(dir.path());
        }
        rig.quiet_checkpoint();
        let drained = size_of_files(dir.path());
        assert!(drained < full / 10, "{drained} of {full} bytes are left (restart: {restart})");

        let rig = rig.crash(dir.path());
        let shelf = rig.store.shelf.as_ref().unwrap();
        assert!(!shelf.is_mostly_dead(), "it would be rewritten at every quiet checkpoint");
        assert_eq!(shelf.label().unwrap().unwrap(), b"label");
        assert_eq!(rig.store.scan(&[1]).unwrap(), [(key(u32::MAX), survivor)]);
    }
}

#[test]
fn a_store_is_empty_only_when_no_layer_has_a_live_row() {
    let dir = tempfile::tempdir().unwrap();
    let mut rig = Rig::open(dir.path(), Vec::new());
    for row in [Some(Row { due: Some(Timestamp(5)), value: Bytes::new() }), None] {
        let is_empty = row.is_none();
        rig.store.set(key(1), row).unwrap();
        for step in [Rig::commit, Rig::start_checkpoint, Rig::finish_checkpoint] {
            step(&mut rig);
            assert_eq!(rig.store.is_empty().unwrap(), is_empty);
        }
    }
}
