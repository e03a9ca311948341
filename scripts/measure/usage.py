"""What processes have used, as Linux accounts for it."""

import collections
import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

TICKS = os.sysconf("SC_CLK_TCK")
# Reading a process or a thread that has just ended.
GONE = (FileNotFoundError, ProcessLookupError)


def stat(folder: Path) -> tuple[str, list[str]]:
    """The name, and the fields that follow it."""
    head, _, fields = (folder / "stat").read_text().rpartition(")")
    return head.partition("(")[2], fields.split()


def cpu_seconds(pid: int) -> float:
    """With that of threads and children that have ended."""
    children = sum(map(int, stat(Path(f"/proc/{pid}"))[1][13:15])) / TICKS
    # The process's own clock, as clock_getcpuclockid gives it, is finer than the ticks.
    return time.clock_gettime(~pid << 3 | 2) + children


def thread_seconds(pid: int) -> dict[tuple[int, str], float]:
    """By each thread's id and its name, less any number that tells it from its like."""
    threads = {}
    for folder in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(*GONE):
            name, fields = stat(folder)
            kind = re.sub(r"[-:#\d ]+$", "", name)
            threads[int(folder.name), kind] = (int(fields[11]) + int(fields[12])) / TICKS
    return threads


def status_figure(pid: int, name: str) -> int:
    """A number from /proc/PID/status, in which memory is in KiB."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"\n{name}:")[2].split()[0])


def peak_mib(pids: Iterable[int]) -> float:
    return sum(status_figure(pid, "VmHWM") for pid in pids) / 1024


def disk_mib(folder: Path) -> int:
    # Its status is 1 if a file goes while it counts.
    du = subprocess.run(["du", "-sm", folder], check=False, capture_output=True, text=True)
    return int(du.stdout.split()[0])


def process_tree(root: int) -> dict[int, str]:
    """The names of a session's leader, and of all that descend from it or share its session."""
    living = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(*GONE):
            name, (state, parent, _, session, *_) = stat(folder)
            if state != "Z":
                living[int(folder.name)] = name, int(parent), int(session)
    tree = {pid: name for pid, (name, _, session) in living.items() if session == root}
    while more := {p: it[0] for p, it in living.items() if it[1] in tree and p not in tree}:
        tree |= more
    return tree


class Meter:
    """Counts the CPU seconds of named processes, from when it is made."""

    def __init__(self, processes: Mapping[int, str]) -> None:
        self.processes = processes
        self.totals = {pid: cpu_seconds(pid) for pid in processes}
        self.threads = {pid: thread_seconds(pid) for pid in processes}

    def by_process(self) -> dict[str, float]:
        seconds: dict[str, float] = collections.defaultdict(float)
        for pid, name in self.processes.items():
            seconds[name] += cpu_seconds(pid) - self.totals[pid]
        return seconds

    def by_thread(self) -> dict[str, float]:
        """Threads that have ended are left out."""
        seconds: dict[str, float] = collections.defaultdict(float)
        for pid in self.processes:
            for thread, used in thread_seconds(pid).items():
                seconds[thread[1]] += used - self.threads[pid].get(thread, 0)
        return seconds

    def total(self) -> float:
        return sum(self.by_process().values())
