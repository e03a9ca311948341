"""Where a measurement's nodes and brokers come from."""

import argparse
import contextlib
import functools
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from node import Node
from results import Results
from usage import cpu_seconds

ROOT = Path(__file__).resolve().parents[2]


class Lab:
    """Makes nodes, and clears them and the broker away."""

    def __init__(self, options: argparse.Namespace, cleanup: contextlib.ExitStack) -> None:
        self.options = options
        self.cleanup = self.last_cleanup = cleanup
        self.binary: Path = options.binary[-1]
        self.engines: list[str] = [options.engine] if options.engine else ["embedded", "kafka"]
        self.results = Results(options.json)
        self.is_broker_warm = bool(options.bootstrap)
        # Parts/s on the standard load, by gateway and engine.
        self.saturations: dict[tuple[str, str], float] = {}
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.kafka_dir = self.folder / "kafka"

    def scaled(self, size: int, least: int = 1) -> int:
        return max(least, round(size * float(self.options.scale)))

    @functools.cached_property
    def brokers(self) -> list[str]:
        if self.options.bootstrap:
            return str(self.options.bootstrap).split(",")
        self.last_cleanup.callback(self.kafka, "stop")
        return self.kafka("start", str(self.options.brokers)).split()[-1].split(",")

    def kafka(self, *arguments: str) -> str:
        # Not the port of a cluster that was started by hand.
        env = {"KAFKA_PORT": "19392", **os.environ, "KAFKA_DIR": str(self.kafka_dir)}
        return subprocess.check_output([ROOT / "scripts/kafka", *arguments], env=env, text=True)

    def broker_pids(self) -> list[int]:
        """None for brokers that were running before."""
        return [int(pid.read_text()) for pid in self.kafka_dir.glob("*/pid")]

    def broker_cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.broker_pids()))

    def config(
        self, engine: str, port: int, suppliers: int = 1, customers: int = 1, link: str = ""
    ) -> str:
        text = "".join(f"[customers.c{n}]\npassword = 'pw'\n" for n in range(customers))
        for n in range(suppliers):
            text += f"[suppliers.s{n}]\naddress = '127.0.0.1:{port}'\n"
            text += f"system_id = 's{n}'\npassword = 'pw'\n{link}\n"
            text += f"[[routes]]\nprefixes = ['{4477 + n}']\nsuppliers = ['s{n}']\n"
        return text + self.engine_config(engine)

    def engine_config(self, engine: str) -> str:
        if engine != "kafka":
            return ""
        text = f"[kafka]\nbrokers = {self.brokers}\ncluster_key = '{'5a' * 32}'\n"
        return text + f"topic_prefix = 'm{time.monotonic_ns()}'\n"

    def spawn(self, config: str, flags: Sequence[str] = ()) -> Node:
        node = Node(self.binary, Path(tempfile.mkdtemp(dir=self.folder)), config, flags)
        self.cleanup.callback(node.discard)
        return node

    async def node(self, config: str) -> Node:
        node = self.spawn(config)
        await node.start()
        await node.ready()
        return node

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """What is started inside is cleared away on leaving, except the broker."""
        outer = self.cleanup
        try:
            with contextlib.ExitStack() as self.cleanup:
                yield
        finally:
            self.cleanup = outer
