"""One case of `wide` at one size, and the timings that it takes."""

import contextlib
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from ssl import SSLContext
from typing import TypeVar

from contest import EXAMPLE, Contender
from gateways import CUSTOMER, PASSWORD, Ours, Setup
from lab import Lab
from node import until
from peers import Customer, Supplier
from usage import Meter, cpu_seconds

READS = 5
C = TypeVar("C", bound=Customer)


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0


class Trial:
    def __init__(self, lab: Lab, contender: Contender, size: int) -> None:
        self.lab, self.contender, self.size = lab, contender, size
        self.costs: dict[str, Cost] = {}

    @contextlib.asynccontextmanager
    async def gateway(
        self, setup: Setup = EXAMPLE, supplier: Supplier | None = None
    ) -> AsyncIterator[Ours]:
        """With a supplier, once every link is bound to it."""
        if supplier:
            self.lab.cleanup.callback(supplier.server.close)
            setup = replace(setup, port=supplier.port)
        async with self.contender.ours(self.lab, setup) as self.running:
            if supplier:
                binds = setup.binds * len(setup.suppliers)
                await until("the links", lambda: len(supplier.links) == binds)
            yield self.running

    async def bind(
        self, kind: type[C], name: str = CUSTOMER, port: int = 0, tls: SSLContext | None = None
    ) -> C:
        return await kind.bind(port or self.running.smpp, name, PASSWORD, tls)

    @contextlib.contextmanager
    def timing(self, what: str) -> Iterator[None]:
        meter, started = Meter(self.running.processes()), time.monotonic()
        yield
        self.costs[what] = Cost(time.monotonic() - started, meter.total())

    async def reading(self, what: str, read: Callable[[], Awaitable[object]]) -> None:
        """Times something that changes nothing, by the median of a few."""
        costs = []
        for _ in range(READS):
            with self.timing(what):
                await read()
            costs.append(self.costs[what])
        self.costs[what] = Cost(
            statistics.median(it.seconds for it in costs),
            statistics.median(it.cpu_seconds for it in costs),
        )

    async def starting(self, what: str) -> None:
        """Times a node that has ended, from its start until it is ready."""
        node, started = self.running.node, time.monotonic()
        await node.start()
        await node.ready()
        self.costs[what] = Cost(time.monotonic() - started, cpu_seconds(node.process.pid))
