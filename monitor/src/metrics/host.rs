//! What the system says of this process and its disk. What it does not say is left out.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::Page;
use crate::Monitor;

/// Linux reports processor time in these units on every common machine.
const TICKS_A_SECOND: f64 = 100.0;

/// In bytes.
#[derive(Clone, Copy)]
pub(crate) struct Disk {
    pub free: u64,
    pub size: u64,
}

impl Disk {
    pub fn of(folder: &Path) -> Option<Self> {
        let space = rustix::fs::statvfs(folder).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(space.f_frsize);
        Some(Self { free: bytes(space.f_bavail), size: bytes(space.f_blocks) })
    }
}

pub(super) fn write(monitor: &Monitor, page: &mut Page) {
    let disk = Disk::of(&monitor.data_dir);
    let descriptors = fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as u64);
    for (name, help, value) in [
        ("smsluice_disk_free_bytes", "Free space for the data folder.", disk.map(|it| it.free)),
        ("smsluice_disk_size_bytes", "The size of the data folder's disk.", disk.map(|it| it.size)),
        ("process_resident_memory_bytes", "Memory in use.", resident_bytes()),
        ("process_open_fds", "Open file descriptors.", descriptors),
        ("process_max_fds", "The limit on descriptors.", getrlimit(Resource::Nofile).current),
        (
            "process_start_time_seconds",
            "Unix time of the start.",
            Some(monitor.started_at.0 / 1000),
        ),
    ] {
        if let Some(value) = value {
            page.gauge(name, help).set(&[], value as f64);
        }
    }
    if let Some(seconds) = processor_seconds() {
        page.counter("process_cpu_seconds", "User and system processor time.").set(&[], seconds);
    }
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

fn processor_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The fields after the program's name, which may hold anything.
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    let ticks: Option<f64> = fields.skip(11).take(2).map(|it| it.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_A_SECOND)
}
