"""A node under measurement, as Linux accounts for it."""

import asyncio
import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from usage import status_figure

PATIENCE = 300
# Below the range of outgoing connections.
PORTS = itertools.cycle(random.sample(range(20_000, 32_000), 12_000))
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
T = TypeVar("T")


async def until(what: str, condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        await asyncio.sleep(0.01)
    return value


async def until_counted(what: str, count: Callable[[], int], goal: int) -> None:
    """Gives up only if the count stands still."""
    while (last := count()) < goal:
        await until(what, lambda: count() > last)


async def until_told(what: str, ask: Callable[[], Awaitable[T]], pause: float = 0.1) -> T:
    """As `until`, for a condition that the node must be asked about."""
    deadline = time.monotonic() + PATIENCE
    while not (value := await ask()):
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        await asyncio.sleep(pause)
    return value


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def is_listened_on(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    """One that the system hands to nobody else while it waits for its listener."""
    return next(filter(is_free, PORTS))


class Node:
    def __init__(self, binary: Path, folder: Path, config: str, flags: Sequence[str] = ()) -> None:
        self.binary, self.folder, self.flags = binary, folder, flags
        self.smpp, self.http, self.admin = free_port(), free_port(), free_port()
        self.configure(config)
        self.process = self.spawn()

    def configure(self, config: str) -> None:
        ports = {"smpp": self.smpp, "http": self.http, "admin": self.admin}
        listeners = "".join(f"{key}.listen = '127.0.0.1:{port}'\n" for key, port in ports.items())
        (self.folder / "smsluice.toml").write_text(listeners + config)

    def spawn(self) -> subprocess.Popen[bytes]:
        command = [str(self.binary), "run", *self.flags]
        with open(self.folder / "log", "a") as log:
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    async def command(self, *arguments: str) -> str:
        """Runs `smsluice` beside the node, and returns what it printed."""
        command = [str(self.binary), *arguments]
        run = await asyncio.to_thread(
            subprocess.run, command, cwd=self.folder, capture_output=True, text=True
        )
        if run.returncode:
            raise SystemExit(f"`smsluice {' '.join(arguments)}` failed: {run.stderr[-1000:]}")
        return run.stdout

    async def api(self, path: str, body: object = None) -> Any:
        """A GET from the admin API or, with a body, a POST."""
        token = (self.folder / "data/admin-token").read_text().strip()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.admin}/api/{path}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        )
        try:
            return await asyncio.to_thread(lambda: json.load(DIRECT.open(request, None, PATIENCE)))
        except urllib.error.HTTPError as error:
            raise SystemExit(f"/api/{path} answered {error.read().decode()}") from error

    async def start(self) -> None:
        """Returns once its ports are open."""
        if self.process.returncode is not None:
            self.process = self.spawn()
        await until("the node's ports", self.is_listening)

    def is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise SystemExit((self.folder / "log").read_text()[-2000:])
        return is_listened_on(self.admin)

    async def ready(self) -> None:
        def is_ready() -> object:
            try:
                return DIRECT.open(f"http://127.0.0.1:{self.admin}/readyz", timeout=PATIENCE)
            except OSError:
                return False

        for _ in range(PATIENCE * 50):
            if await asyncio.to_thread(is_ready):
                return
            await asyncio.sleep(0.02)
        raise SystemExit("gave up waiting for /readyz")

    async def settled(self) -> None:
        """Waits until every task of the cluster is open and has read nearly all of its input."""
        for _ in range(4 * PATIENCE):
            status = await self.command("status", "--json")
            tasks = [task for node in json.loads(status)["nodes"] for task in node["tasks"]]
            if tasks and all(task["open"] and task["lag"] < 10 for task in tasks):
                return
            await asyncio.sleep(0.25)
        raise SystemExit("gave up waiting for the stages")

    async def end(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        await until("the node to exit", lambda: self.process.poll() is not None)

    def discard(self) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def figure(self, name: str) -> int:
        return status_figure(self.process.pid, name)

    def is_connected_to(self, port: int) -> bool:
        rows = (row.split() for row in Path("/proc/net/tcp").read_text().splitlines())
        sockets = {f"socket:[{row[9]}]" for row in rows if row[2].endswith(f":{port:04X}")}
        files = Path(f"/proc/{self.process.pid}/fd").iterdir()
        return any(os.path.basename(os.path.realpath(file)) in sockets for file in files)
