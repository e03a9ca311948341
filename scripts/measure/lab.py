"""Where a measurement's nodes and brokers come from."""

import argparse
import contextlib
import functools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from node import Node, cpu_seconds

ROOT = Path(__file__).resolve().parents[2]


class Lab:
    """Makes nodes, and clears them and the broker away."""

    def __init__(self, options: argparse.Namespace, cleanup: contextlib.ExitStack) -> None:
        self.options, self.cleanup = options, cleanup
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.kafka_dir = self.folder / "kafka"

    @functools.cached_property
    def brokers(self) -> list[str]:
        if self.options.bootstrap:
            return str(self.options.bootstrap).split(",")
        self.cleanup.callback(self.kafka, "stop")
        return self.kafka("start", str(self.options.brokers)).split()[-1].split(",")

    def kafka(self, *arguments: str) -> str:
        # Not the port of a cluster that was started by hand.
        env = {"KAFKA_PORT": "19392", **os.environ, "KAFKA_DIR": str(self.kafka_dir)}
        return subprocess.check_output([ROOT / "scripts/kafka", *arguments], env=env, text=True)

    def broker_cpu_seconds(self) -> float:
        return sum(cpu_seconds(int(pid.read_text())) for pid in self.kafka_dir.glob("*/pid"))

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

    async def node(self, config: str) -> Node:
        node = Node(self.options.binary.resolve(), Path(tempfile.mkdtemp(dir=self.folder)), config)
        self.cleanup.callback(node.discard)
        await node.start()
        await node.ready()
        return node


def disk_mib(folder: Path) -> str:
    return subprocess.check_output(["du", "-sm", folder], text=True).split()[0]
