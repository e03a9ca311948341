"""How long a trace takes in a large history, and how much room that history needs."""

import asyncio
import json
import random
import statistics
import subprocess
import time
import urllib.parse
import urllib.request
from typing import Any

from lab import Lab
from node import Node, free_port

SAMPLES = 50
# What one run of the load tool sends.
BATCH_PARTS = 2_000_000


async def traces(lab: Lab) -> None:
    """Fills history with at least `--size` messages by `smsluice bench`, restarts, and times the admin API."""
    for engine in [lab.options.engine] if lab.options.engine else ["embedded", "kafka"]:
        port = free_port()
        node = await lab.node(config(port) + lab.engine_config(engine))
        started, messages = time.time(), 0
        for seed in range(1, 10_000):
            if messages >= lab.options.size:
                break
            parts = min(BATCH_PARTS, 2 * (lab.options.size - messages))
            messages += await fill(node, port, parts, seed)
        ended = time.time()
        await node.settled()
        # So that nothing is read from the node's memory.
        await node.end()
        stored = state_bytes(node, engine)
        await node.start()
        await node.ready()
        await node.settled()
        print(f"{engine}: {messages:,} messages, {stored / messages:.0f} bytes each on the disk")
        await asyncio.to_thread(report, node, started, ended)
        await node.end()


def config(port: int) -> str:
    return f"""
history.max_size = '1TiB'
events.max_size = '64MiB'
customers.acme.password = 'pw'
routes = [{{ suppliers = ['carrier'] }}]
[suppliers.carrier]
address = '127.0.0.1:{port}'
system_id = 'us'
password = 'pw'
binds = 4
window = 256
"""


async def fill(node: Node, port: int, parts: int, seed: int) -> int:
    command = [str(node.binary), "bench", "--json", "--password", "pw", "--wait", "2m"]
    command += ["--gateway", f"127.0.0.1:{node.smpp}", "--listen", f"127.0.0.1:{port}"]
    command += ["--parts", str(parts), "--seed", str(seed)]
    bench = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    if bench.returncode != 0:
        raise SystemExit(bench.stdout + bench.stderr[-1000:])
    return int(json.loads(bench.stdout)["messages"])


def state_bytes(node: Node, engine: str) -> int:
    """Once every message has ended, nearly all of the embedded engine's state is history."""
    folder = node.folder / "data" / ("embedded/state" if engine == "embedded" else "kafka/journal")
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def report(node: Node, started: float, ended: float) -> None:
    def moment() -> str:
        at = time.gmtime(random.uniform(started, ended) + 1)
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", at)

    samples = [it for _ in range(SAMPLES) for it in search(node, until=moment(), limit="1")[0]]
    searches = {
        "our id": [it["part_ids"][-1] for it in samples],
        "the supplier's id": [it["supplier_ids"][-1] for it in samples],
        "number": [it["destination"] for it in samples],
    }
    for name, sought in searches.items():
        times = []
        for sample, q in zip(samples, sought):
            found, seconds = search(node, q=q)
            if all(it["id"] != sample["id"] for it in found):
                raise SystemExit(f"{q} does not find {sample['id']}")
            times.append(seconds)
        summarise(f"by {name}", times)
    unknown = (f"999{random.randrange(10**9):09}" for _ in range(SAMPLES))
    summarise("by a number that has no messages", [search(node, q=it)[1] for it in unknown])
    summarise("the latest 50", [search(node)[1] for _ in range(SAMPLES)])


def search(node: Node, **query: str) -> tuple[list[Any], float]:
    token = (node.folder / "data/admin-token").read_text().strip()
    url = f"http://127.0.0.1:{node.admin}/api/messages?{urllib.parse.urlencode(query)}"
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    started = time.monotonic()
    body = opener.open(request).read()
    return json.loads(body)["messages"], time.monotonic() - started


def summarise(what: str, times: list[float]) -> None:
    print(f"  {what}: median {statistics.median(times) * 1000:.1f} ms,", end=" ")
    print(f"slowest {max(times) * 1000:.1f} ms of {len(times)}")
