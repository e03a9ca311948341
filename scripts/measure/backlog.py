"""A large backlog on a slow link: what passes it, what it costs, and its move through a crash."""

import asyncio
import json
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

from lab import Lab
from node import Node, until, until_counted
from peers import (
    BIND,
    DELIVER,
    RESPONSE,
    SUBMIT,
    Customer,
    Link,
    Supplier,
    pdu,
    short_message,
)
from usage import disk_mib

RATE = 200
MAX_UNCONFIRMED = 4096
PROBES = 30
# Seconds. On Kafka, the stages read a burst long after it was acknowledged.
LONGEST_WAIT = 3600
# The campaign goes to 4477 and a serial number.
CAMPAIGN, URGENT, SECOND = b"4477", b"4478", b"4479"
PROBED = {URGENT: "a top-lane message", SECOND: "a second customer's bulk message"}


def number_in(body: bytes, address: int) -> bytes:
    """The source (0) or the destination (1) of a PDU that has no service_type."""
    start = 3 if address == 0 else body.index(0, 3) + 3
    return body[start : body.index(0, start)]


class Ledger:
    """How often each message of the campaign has reached a supplier, and its receipt the customer."""

    def __init__(self, size: int) -> None:
        # A refused submit uses up a number.
        self.accepted, self.sent, self.delivered = (bytearray(2 * size + 10_000) for _ in range(3))
        self.with_receipt = self.failed = 0
        self.probes: dict[bytes, asyncio.Future[float]] = {}


class Carrier(Supplier):
    """Sends each receipt until it is acknowledged, unless it holds them back."""

    def __init__(self, ledger: Ledger, holds: bool) -> None:
        super().__init__()
        self.ledger, self.holds = ledger, holds
        self.owed: dict[int, bytes] = {}

    def connect(self) -> Link:
        return CarrierLink(self)

    def release(self) -> None:
        self.holds = False
        self.links[-1].write(b"".join(self.owed.values()))


class CarrierLink(Link):
    supplier: Carrier

    def on_pdu(self, command: int, status: int, sequence: int, body: bytes) -> bytes:
        carrier, output = self.supplier, super().on_pdu(command, status, sequence, body)
        if command == SUBMIT:
            number, serial = number_in(body, 1), carrier.submits
            if not number.startswith(CAMPAIGN):
                if probe := carrier.ledger.probes.pop(number, None):
                    probe.set_result(time.monotonic())
                return output
            carrier.ledger.sent[int(number[4:])] += 1
            text = b"id:%016x stat:DELIVRD err:000" % serial
            carrier.owed[serial] = pdu(DELIVER, serial, short_message(b"1", text, esm_class=4))
            return output if carrier.holds else output + carrier.owed[serial]
        if command == DELIVER | RESPONSE and status == 0:
            carrier.owed.pop(sequence, None)
        elif command == DELIVER | RESPONSE:
            asyncio.get_running_loop().call_later(1, self.write, carrier.owed.get(sequence, b""))
        elif command == BIND and not carrier.holds:
            output += b"".join(carrier.owed.values())
        return output


class Campaign(Customer):
    WINDOW = 1024
    ledger: Ledger

    def on_pdu(self, command: int, status: int, sequence: int, body: bytes) -> bytes:
        if command == SUBMIT | RESPONSE:
            self.ledger.accepted[sequence] = status == 0
        elif command == DELIVER:
            serial = int(number_in(body, 0)[4:])
            self.ledger.with_receipt += not self.ledger.delivered[serial]
            self.ledger.delivered[serial] += 1
            self.ledger.failed += b"stat:DELIVRD" not in body
        return super().on_pdu(command, status, sequence, body)


class Prober:
    """Times single messages from their submit until the slow supplier has them."""

    def __init__(self, customer: Customer, ledger: Ledger) -> None:
        self.customer, self.ledger = customer, ledger
        self.times: dict[bytes, list[float]] = {prefix: [] for prefix in PROBED}

    async def probe(self, prefix: bytes) -> None:
        self.customer.sequence += 1
        number = prefix + b"%08d" % self.customer.sequence
        arrival = self.ledger.probes[number] = asyncio.get_running_loop().create_future()
        started = time.monotonic()
        self.customer.in_flight += 1
        self.customer.write(pdu(SUBMIT, self.customer.sequence, short_message(number, b"Probe")))
        self.times[prefix].append(await asyncio.wait_for(arrival, LONGEST_WAIT) - started)

    async def during(self, when: str, work: asyncio.Future[Any] | None = None) -> None:
        """Probes until the work is done, or a fixed number of times."""
        while len(self.times[URGENT]) < (1 if work else PROBES) or work and not work.done():
            await asyncio.gather(*map(self.probe, PROBED))
            await asyncio.sleep(0.1)
        for prefix, times in self.times.items():
            median, worst = (1000 * it(times) for it in (statistics.median, max))
            print(f"  {when}, {PROBED[prefix]} left in {median:.0f} ms", end=" ")
            print(f"(worst of {len(times)}: {worst:.0f} ms)")
            times.clear()


def config(old: Carrier, new: Carrier) -> str:
    return f"""
        routes = [
            {{ prefixes = ['{URGENT.decode()}'], suppliers = ['old'], lane = 'high' }},
            {{ suppliers = ['old'], lane = 'bulk' }},
        ]
        [customers.campaign]
        password = 'pw'
        window = {Campaign.WINDOW}
        [customers.second]
        password = 'pw'
        [suppliers.old]
        address = '127.0.0.1:{old.port}'
        system_id = 'old'
        password = 'pw'
        window = 64
        rate = {RATE}
        [suppliers.new]
        address = '127.0.0.1:{new.port}'
        system_id = 'new'
        password = 'pw'
        window = 1024
        max_unconfirmed = {MAX_UNCONFIRMED}
    """


async def listing(node: Node) -> Any:
    command = [str(node.binary), "queue", "list", "--supplier", "old", "--json"]
    run = await asyncio.to_thread(subprocess.run, command, cwd=node.folder, capture_output=True)
    return json.loads(run.stdout or '{"queues": [], "jobs": []}')


async def await_job(node: Node, done: float) -> Any:
    """Returns the job once it has moved this many, or has ended."""
    for _ in range(4 * LONGEST_WAIT):
        for job in (await listing(node))["jobs"]:
            if job["has_ended"] or job["done"] >= done:
                return job
        await asyncio.sleep(0.25)
    raise SystemExit("gave up waiting for the move")


async def await_queued(node: Node, goal: Callable[[], int]) -> None:
    for _ in range(4 * LONGEST_WAIT):
        queues = (await listing(node))["queues"]
        if sum(queue["waiting"] + queue["in_flight"] for queue in queues) >= goal():
            return
        await asyncio.sleep(0.25)
    raise SystemExit("gave up waiting for the backlog")


def peak_mib(node: Node) -> int:
    return node.figure("VmHWM") // 1024


async def backlog(lab: Lab) -> None:
    """What passes a large backlog on a slow link, and its move through a crash."""
    for engine in lab.engines:
        size: int = lab.options.size
        print(f"{engine}, {size:,} bulk messages on a link of {RATE} parts/s:")
        ledger = Campaign.ledger = Ledger(size)
        old = await Carrier(ledger, holds=True).listen()
        new = await Carrier(ledger, holds=False).listen()
        node = await lab.node(config(old, new) + lab.engine_config(engine))
        await until("the links", lambda: old.links and new.links)
        await node.settled()
        prober = Prober(await Customer.bind(node.smpp, "second"), ledger)

        campaign, started = await Campaign.bind(node.smpp, "campaign"), time.monotonic()
        campaign.submit(size)

        async def fill() -> None:
            await until_counted("the fill", lambda: campaign.accepted, size)
            print(f"  acknowledged in {time.monotonic() - started:.1f} s")
            await await_queued(node, lambda: size - old.submits)
            print(f"  queued in {time.monotonic() - started:.1f} s")

        await prober.during("during the burst", asyncio.ensure_future(fill()))
        before, started = old.submits, time.monotonic()
        await prober.during("behind the backlog")
        rate = (old.submits - before) / (time.monotonic() - started)
        print(f"  the link ran at {rate:.0f} parts/s; peak {peak_mib(node)} MiB,", end=" ")
        print(f"{disk_mib(node.folder / 'data')} MiB in the data folder")
        if not lab.options.no_move:
            await move(node, prober, old, size)
            account(ledger)
        await node.end()


async def move(node: Node, prober: Prober, old: Carrier, size: int) -> None:
    ledger, started = prober.ledger, time.monotonic()
    command = await asyncio.create_subprocess_exec(
        *(node.binary, "queue", "move", "--customer", "campaign", "--to", "new", "--yes"),
        cwd=node.folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    midway = asyncio.ensure_future(await_job(node, size / 3))
    await prober.during("during the move", midway)
    job, peak = (await listing(node))["jobs"][0], peak_mib(node)
    if job["has_ended"]:
        raise SystemExit("the move ended before the kill; give a larger --size")
    await node.end(signal.SIGKILL)
    await command.wait()
    print(f"  kill -9 with {job['done']:,} moved, after {time.monotonic() - started:.1f} s")

    await node.start()
    await Campaign.bind(node.smpp, "campaign")
    job = await await_job(node, float("inf"))
    print(f"  the move ended with {job['done']:,} after {time.monotonic() - started:.1f} s")
    await until("the old link", lambda: old.links)
    late = len(old.owed)
    old.release()
    await until_counted("the receipts", lambda: ledger.with_receipt, size)
    print(f"  every receipt came within {time.monotonic() - started:.1f} s,", end=" ")
    print(f"{late:,} of them late from the old supplier; peak {max(peak, peak_mib(node))} MiB")


def account(ledger: Ledger) -> None:
    rows = zip(ledger.accepted, ledger.sent, ledger.delivered)
    lost = sum(1 for accepted, sent, delivered in rows if accepted and not (sent and delivered))
    repeats = sum(ledger.sent) - (len(ledger.sent) - ledger.sent.count(0))
    receipt_repeats = sum(ledger.delivered) - ledger.with_receipt
    print(f"  {lost} lost, {ledger.failed} not delivered;", end=" ")
    print(f"{repeats} messages and {receipt_repeats} receipts repeated")
    # The defaults of max_unconfirmed hold for the old link and for the customer.
    if lost or ledger.failed or repeats > MAX_UNCONFIRMED + 16 * 64 or receipt_repeats > 4096:
        raise SystemExit("that is more than the promises allow")
