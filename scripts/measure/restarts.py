"""Failover, restarts and an idle node: the figures of docs/cluster.md."""

import asyncio
import shutil
import signal
import time
from collections.abc import Awaitable

from lab import Lab
from node import Node, until
from peers import Customer, Link, Supplier
from usage import cpu_seconds, disk_mib

QUEUED = 10_000
# One round of enquire_links.
IDLE_SECONDS = 30


async def failover(lab: Lab) -> None:
    """From the signal to a link's node until the supplier gets a submit on a new bind."""
    # So slow that the queue stays full, and a window is always in flight.
    supplier = await Supplier(delay=0.1).listen()
    config = lab.config("kafka", supplier.port)
    nodes, submitted = [await lab.node(config) for _ in range(3)], 0
    for how in (signal.SIGKILL, signal.SIGTERM):
        times = []
        for _ in range(lab.options.runs):
            await nodes[0].settled()
            customer = await Customer.bind(nodes[0].smpp, "c0")
            customer.submit(QUEUED - (submitted - supplier.submits))
            await until("the top-up", lambda: customer.accepted == customer.wanted)
            submitted += customer.accepted
            customer.transport.close()
            await nodes[0].settled()
            [old] = await until("a link", lambda: sending(supplier))
            [owner] = [node for node in nodes if node.is_connected_to(supplier.port)]

            started = time.monotonic()
            ending = asyncio.create_task(owner.end(how))
            [new] = await until("a new link", lambda: sending(supplier, but=old))
            times.append(new.first_submit_at - started)
            await ending
            await owner.start()
            await owner.ready()
        print(f"failover after {how.name}: {seconds(times)}")
    for node in nodes:
        await node.end()


def sending(supplier: Supplier, but: Link | None = None) -> list[Link]:
    return [link for link in supplier.links if link.first_submit_at and link is not but]


async def restore(lab: Lab) -> None:
    """From a start until the receipt for an old message has reached the customer."""
    pending = lab.options.pending or lab.scaled(1_000_000, least=100)
    for engine in lab.engines:
        supplier = await Supplier().listen()
        node = await lab.node(lab.config(engine, supplier.port, link="window = 512"))
        customer = await Customer.bind(node.smpp, "c0")
        customer.submit(pending)
        await until("the load", lambda: supplier.submits >= pending)
        await node.settled()

        cases = [("kept", signal.SIGKILL), ("kept", signal.SIGTERM), ("empty", signal.SIGTERM)]
        old_messages = iter(range(1, pending, min(997, pending // 100)))
        for disk, how in cases if engine == "kafka" else cases[:2]:
            readies, receipts, peak = [], [], 0
            for _ in range(lab.options.runs):
                await node.end(how)
                await until("the link to close", lambda: not supplier.links)
                if disk == "empty":
                    shutil.rmtree(node.folder / "data")
                started = time.monotonic()
                await node.start()
                ready = asyncio.create_task(timed(node.ready(), started))
                receipts.append(await timed(receipt(node, supplier, next(old_messages)), started))
                readies.append(await ready)
                peak = max(peak, node.figure("VmHWM"))
                # Or the next run could take a repeat of this receipt for its own.
                await node.settled()
                await asyncio.sleep(1)
            print(f"{engine}, {disk} disk after {how.name}: receipt {seconds(receipts)};", end=" ")
            print(f"ready {seconds(readies)}; peak {peak // 1024} MiB")
        print(f"{engine}: the data folder holds {disk_mib(node.folder / 'data')} MiB")
        await node.end()


async def receipt(node: Node, supplier: Supplier, number: int) -> None:
    customer = await Customer.bind(node.smpp, "c0")
    await until("the link", lambda: supplier.links)
    supplier.send_receipt(number)
    await until("the receipt", lambda: customer.receipts)


async def idle(lab: Lab) -> None:
    """What a node costs with every peer bound and nothing to send."""
    span = lab.scaled(IDLE_SECONDS)
    for engine in lab.engines:
        for suppliers, customers in ((2, 2), (lab.scaled(200), lab.scaled(1000))):
            supplier = await Supplier().listen()
            node = await lab.node(lab.config(engine, supplier.port, suppliers, customers))
            binds = [await Customer.bind(node.smpp, f"c{n}") for n in range(customers)]
            await until("every link", lambda: len(supplier.links) == suppliers)
            await node.settled()
            await asyncio.sleep(5)

            before = cpu_seconds(node.process.pid), lab.broker_cpu_seconds()
            await asyncio.sleep(span)
            after = cpu_seconds(node.process.pid), lab.broker_cpu_seconds()
            own, broker = (100 * (b - a) / span for a, b in zip(before, after))
            if len(supplier.links) < suppliers or any(it.transport.is_closing() for it in binds):
                raise SystemExit("a bind was lost")
            print(
                f"{engine}, {suppliers} suppliers, {customers} customers:",
                f"{node.figure('Threads')} threads, {node.figure('VmRSS') // 1024} MiB,",
                f"{own:.1f}% of a core; Kafka {broker:.1f}%",
            )
            await node.end()


async def timed(work: Awaitable[None], started: float) -> float:
    await work
    return time.monotonic() - started


def seconds(times: list[float]) -> str:
    return ", ".join(f"{it:.2f}" for it in times) + " s"
