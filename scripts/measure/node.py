"""A node under measurement, as Linux accounts for it."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

PATIENCE = 300
T = TypeVar("T")


async def until(what: str, condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        await asyncio.sleep(0.01)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Node:
    def __init__(self, binary: Path, folder: Path, config: str) -> None:
        self.binary, self.folder, self.smpp, self.admin = binary, folder, free_port(), free_port()
        listeners = f"smpp.listen = '127.0.0.1:{self.smpp}'\nadmin.listen = '127.0.0.1:{self.admin}'"
        (folder / "smsluice.toml").write_text(f"{listeners}\nhttp.listen = '127.0.0.1:0'\n{config}")
        self.process = self.spawn()

    def spawn(self) -> subprocess.Popen[bytes]:
        with open(self.folder / "log", "a") as log:
            return subprocess.Popen([self.binary, "run"], cwd=self.folder, stdout=log, stderr=log)

    async def start(self) -> None:
        """Returns once its ports are open."""
        if self.process.returncode is not None:
            self.process = self.spawn()
        await until("the node's ports", self.is_listening)

    def is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise SystemExit((self.folder / "log").read_text()[-2000:])
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.admin)) == 0

    async def ready(self) -> None:
        def is_ready() -> object:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            try:
                return opener.open(f"http://127.0.0.1:{self.admin}/readyz", timeout=PATIENCE)
            except OSError:
                return False

        for _ in range(PATIENCE * 20):
            if await asyncio.to_thread(is_ready):
                return
            await asyncio.sleep(0.05)
        raise SystemExit("gave up waiting for /readyz")

    async def settled(self) -> None:
        """Waits until every task of the cluster is open and has read nearly all of its input."""
        command = [str(self.binary), "status", "--json"]
        for _ in range(PATIENCE):
            status = await asyncio.to_thread(subprocess.check_output, command, cwd=self.folder)
            tasks = [task for node in json.loads(status)["nodes"] for task in node["tasks"]]
            if tasks and all(task["open"] and task["lag"] < 10 for task in tasks):
                return
        raise SystemExit("gave up waiting for the stages")

    async def end(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        await until("the node to exit", lambda: self.process.poll() is not None)

    def discard(self) -> None:
        self.process.kill()
        self.process.wait()

    def figure(self, name: str) -> int:
        """A number from /proc/PID/status, in which memory is in KiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"\n{name}:")[2].split()[0])

    def is_connected_to(self, port: int) -> bool:
        rows = (row.split() for row in Path("/proc/net/tcp").read_text().splitlines())
        sockets = {f"socket:[{row[9]}]" for row in rows if row[2].endswith(f":{port:04X}")}
        files = Path(f"/proc/{self.process.pid}/fd").iterdir()
        return any(os.path.basename(os.path.realpath(file)) in sockets for file in files)
