//! A disk that takes no more.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use tempfile::TempDir;

use super::{Storage, survive_outages};
use crate::harness::{Engine, Gateway, Load, MAX_UNCONFIRMED, Process};

#[test]
fn writes_that_fail_mean_try_later_until_they_work_again() {
    survive_disk_outages("", &FileSizeLimit);
}

#[test]
#[ignore = "needs unshare and user namespaces: run scripts/test-all"]
fn a_full_disk_means_try_later_until_there_is_room() {
    let disk = SmallDisk::mount();
    // With no margin, the node meets the real end of the disk.
    let node =
        format!("node = {{ data_dir = {:?}, min_free_disk = '0B' }}", disk.path.join("data"));
    survive_disk_outages(&node, &disk);
}

#[test]
fn a_stop_that_cannot_record_its_last_work_fails_and_says_what_may_repeat() {
    let (load, mut gateway) = Load::start(Engine::Embedded, "node.drain_timeout = '1s'");
    load.await_flow();
    FileSizeLimit.fail(&gateway);
    gateway.await_status("/readyz", 503);
    let log = gateway.stop_badly();
    assert!(log.contains("not recorded, so up to max_unconfirmed parts may repeat"), "{log}");
    assert!(!log.contains("starting again"), "{log}");
}

/// The outages themselves repeat nothing, which leaves the one kill.
fn survive_disk_outages(extra: &str, disk: &impl Storage) {
    let report = survive_outages(Engine::Embedded, extra, disk);
    assert!(report.is_clean_but_for_repeats());
    assert!(report.repeated.max(report.receipts_repeated) <= MAX_UNCONFIRMED);
}

/// Fails every write to a file, even into space that the node had set aside.
struct FileSizeLimit;

impl FileSizeLimit {
    fn set(gateway: &Gateway, current: Option<u64>) {
        let limit = Rlimit { current, ..getrlimit(Resource::Fsize) };
        prlimit(Some(gateway.process().pid()), Resource::Fsize, limit).unwrap();
    }
}

impl Storage for FileSizeLimit {
    fn fail(&self, gateway: &Gateway) {
        Self::set(gateway, Some(0));
    }

    fn mend(&self, gateway: &Gateway) {
        Self::set(gateway, getrlimit(Resource::Fsize).current);
    }
}

/// A tmpfs in a namespace of its own, which needs no privilege and vanishes with its holder.
struct SmallDisk {
    path: PathBuf,
    _holder: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    fn mount() -> Self {
        let mount_point = TempDir::new().unwrap();
        let script = r#"mount -t tmpfs -o size=192m tmpfs "$0" && echo mounted && exec cat"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(mount_point.path());
        let holder = Process::spawn(&mut command);
        holder.line_with("mounted");
        let path = format!("/proc/{}/root{}", holder.pid(), mount_point.path().display());
        Self { path: path.into(), _holder: holder, _mount_point: mount_point }
    }
}

impl Storage for SmallDisk {
    fn fail(&self, _: &Gateway) {
        let mut filler = File::create(self.path.join("filler")).unwrap();
        let copied = io::copy(&mut io::Read::take(io::repeat(0), 256 << 20), &mut filler);
        assert_eq!(copied.unwrap_err().kind(), ErrorKind::StorageFull);
    }

    fn mend(&self, _: &Gateway) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }
}
