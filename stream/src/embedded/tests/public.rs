//! Public topics: crashes, retention and readers.

use std::time::SystemTime;

use super::*;
use crate::embedded::public::{self, PublicLog};

/// Writes a commit with one record: its number, and noise up to `bytes`.
fn append(topic: &mut PublicLog, commit: u64, bytes: usize) {
    let noise = std::iter::repeat_with(|| fastrand::u8(..));
    let record: Vec<_> = commit.to_le_bytes().into_iter().chain(noise).take(bytes).collect();
    let mut body = Vec::new();
    crate::chunks::put(&mut body, &record);
    topic.append(commit, &lz4_flex::compress_prepend_size(&body)).unwrap();
}

fn number(record: Bytes) -> u64 {
    u64::from_le_bytes(*record.first_chunk().unwrap())
}

fn read(dir: &Path) -> Result<Vec<u64>> {
    let mut numbers = Vec::new();
    public::follow(dir, Span { from_start: true, follow: false }, |record| {
        numbers.extend(record.map(number));
        ControlFlow::Continue(())
    })?;
    Ok(numbers)
}

fn size_limit(max_bytes: u64) -> Retention {
    Retention { max_bytes, ..FOR_EVER }
}

#[test]
fn a_crash_neither_loses_nor_repeats_a_record() {
    let dir = tempfile::tempdir().unwrap();
    let mut node = Running::at(dir.path());
    (0..3).for_each(|_| node.add(1));
    node.total();
    let length = last_segment(dir.path(), "totals").metadata().unwrap().len();
    for kept in [0, length / 2, length] {
        let image = as_if_killed(dir.path());
        let file = fs::File::options().write(true).open(last_segment(image.path(), "totals"));
        file.unwrap().set_len(kept).unwrap();
        let mut node = Running::at(image.path());
        node.add(1);
        node.stop();
        assert_eq!(published(image.path()), [1, 2, 3, 4], "{kept} bytes were kept");
    }
    node.stop();
}

#[test]
fn a_topic_cut_at_any_byte_is_made_whole_by_replay() {
    let dir = tempfile::tempdir().unwrap();
    let replay = || {
        let mut topic = PublicLog::open(dir.path(), FOR_EVER).unwrap();
        [1, 4].into_iter().for_each(|commit| append(&mut topic, commit, 8));
    };
    replay();
    let path = segment::list(dir.path()).unwrap().remove(0).1;
    let bytes = fs::read(&path).unwrap();
    for cut in 0..=bytes.len() {
        fs::write(&path, &bytes[..cut]).unwrap();
        replay();
        assert_eq!(read(dir.path()).unwrap(), [1, 4], "cut at {cut}");
    }
}

#[test]
fn the_size_limit_holds_at_all_times_and_keeps_the_newest() {
    const LIMIT: u64 = 16_000;
    let dir = tempfile::tempdir().unwrap();
    let mut topic = PublicLog::open(dir.path(), size_limit(LIMIT)).unwrap();
    for commit in 1..=100 {
        append(&mut topic, commit, 400);
        let segments = segment::list(dir.path()).unwrap();
        let size: u64 = segments.iter().map(|(_, path)| path.metadata().unwrap().len()).sum();
        assert!(size <= LIMIT, "{size} bytes after commit {commit}");
        assert!(commit < 40 || size > LIMIT / 2, "{size} bytes after commit {commit}");
    }
    let kept = read(dir.path()).unwrap();
    assert_eq!(kept, Vec::from_iter(kept[0]..=100));
}

#[test]
fn old_records_go_even_if_no_new_one_comes_and_replay_does_not_bring_them_back() {
    const DAY: Duration = Duration::from_secs(86_400);
    let dir = tempfile::tempdir().unwrap();
    let open = || PublicLog::open(dir.path(), Retention { max_age: DAY, ..FOR_EVER }).unwrap();
    append(&mut open(), 1, 8);
    let path = segment::list(dir.path()).unwrap().remove(0).1;
    for (age, kept) in [(DAY / 2, &[1][..]), (DAY * 2, &[])] {
        fs::File::open(&path).unwrap().set_modified(SystemTime::now() - age).unwrap();
        open().tend(false).unwrap();
        assert_eq!(read(dir.path()).unwrap(), kept);
    }
    (1..=2).for_each(|commit| append(&mut open(), commit, 8));
    assert_eq!(read(dir.path()).unwrap(), [2]);
}

#[test]
fn a_running_engine_applies_a_short_retention_without_waiting_for_a_checkpoint() {
    let dir = tempfile::tempdir().unwrap();
    let retention = Retention { max_age: Duration::from_millis(50), ..FOR_EVER };
    let mut node = Running::with(Settings { retention, ..settings(dir.path()) }, topology());
    node.add(1);
    let started = Instant::now();
    while node.total() == 1 && !published(dir.path()).is_empty() {
        assert!(started.elapsed() < PATIENCE);
    }
    node.stop();
}

#[test]
fn a_follower_gets_each_new_record_once_across_segments_and_restarts() {
    let dir = tempfile::tempdir().unwrap();
    let write = |commits: std::ops::Range<u64>| {
        let mut topic = PublicLog::open(dir.path(), size_limit(16_000)).unwrap();
        commits.for_each(|commit| append(&mut topic, commit, 400));
    };
    write(1..8);
    let (mut bursts, mut seen) = ([8..9, 9..22, 22..23].into_iter(), Vec::new());
    let each = |record: Option<Bytes>| {
        match record {
            Some(record) => seen.push(number(record)),
            None => write(bursts.next().map_or(ControlFlow::Break(()), ControlFlow::Continue)?),
        }
        ControlFlow::Continue(())
    };
    public::follow(dir.path(), Span { from_start: false, follow: true }, each).unwrap();
    assert_eq!(seen, Vec::from_iter(8..23));
}

#[test]
fn a_reader_is_told_of_damage_rather_than_left_with_a_gap() {
    let dir = tempfile::tempdir().unwrap();
    let mut topic = PublicLog::open(dir.path(), size_limit(16_000)).unwrap();
    (1..=8).for_each(|commit| append(&mut topic, commit, 400));
    for (_, path) in segment::list(dir.path()).unwrap() {
        let whole = fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        damaged[segment::HEADER] ^= 1;
        fs::write(&path, damaged).unwrap();
        assert!(fatal(read(dir.path())).contains("is damaged"));
        fs::write(&path, whole).unwrap();
    }
}

#[test]
fn a_node_that_was_killed_before_it_made_its_topic_has_an_empty_one() {
    let dir = tempfile::tempdir().unwrap();
    drop(DataDir::open(dir.path()).unwrap());
    assert!(published(dir.path()).is_empty());
}
