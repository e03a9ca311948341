"""The gateways that take the load: ours, set up as users run it, and a peer."""

import abc
import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
from dataclasses import dataclass
from decimal import Decimal

from lab import Lab
from node import Node, free_port, is_free, is_listened_on, until, until_told
from usage import process_tree

ROLES = ("gateway", "assembler", "connector", "receipts", "admin", "billing")
CUSTOMER, PASSWORD, TOKEN = "acme", "s3cret", "a-token-for-measuring-only"
# One price everywhere, so that what a run should cost is known.
PRICE, COST, FUNDS = Decimal("0.04"), Decimal("0.03"), Decimal(100_000_000)
PRICED = ("+44", "+49", "+39", "+91", "+90", "+380", "+62", "+52", "*")
PEER_PORTS = 2775, 2776


@dataclass(frozen=True)
class Setup:
    """How a gateway differs from the example file. The texts are TOML."""

    customers: tuple[str, ...] = (CUSTOMER,)
    suppliers: tuple[str, ...] = ("carrier",)
    binds: int = 2
    # The suppliers' port, unless any free one will do.
    port: int = 0
    top: str = ""
    customer: str = ""
    supplier: str = ""
    routes: str = "[[routes]]\nsuppliers = ['carrier']"

    def catalogue(self, lab: Lab, port: int) -> str:
        def money(key: str, amount: Decimal, more: str = "") -> str:
            entries = ", ".join(f"'{it}' = {amount}" for it in PRICED)
            return f"currency = 'EUR'\n{key} = {{ {entries} }}\n{more}" if lab.options.prices else ""

        lines, window = [self.top], f"window = {lab.options.window}"
        for name in self.customers:
            lines += [f"[customers.{name}]", f"password = '{PASSWORD}'", window]
            lines += [money("prices", PRICE, "credit_limit = 0"), self.customer]
        for name in self.suppliers:
            lines += [f"[suppliers.{name}]", f"address = '127.0.0.1:{port}'", window]
            lines += [f"system_id = '{name}'", "password = 'pw'", f"binds = {self.binds}"]
            lines += [money("costs", COST), self.supplier]
        return "\n".join([*lines, self.routes, ""])


def crowd_of(customers: int) -> tuple[Setup, str]:
    """A supplier for every five, each with its own prefixes, and the load tool's flags for them."""
    suppliers = [f"s{n}" for n in range(min(1000, customers // 5))]
    routes = ""
    for first, name in enumerate(suppliers):
        prefixes = [f"4477{n:03}" for n in range(first, 1000, len(suppliers))]
        routes += f"[[routes]]\nprefixes = {prefixes}\nsuppliers = ['{name}']\n"
    names = tuple(f"{CUSTOMER}{n}" for n in range(customers))
    flags = f"--customers {customers} --window 10 --supplier-binds {len(suppliers)} --prefix 4477"
    return Setup(names, tuple(suppliers), binds=1, routes=routes), flags


class Gateway(abc.ABC):
    """It runs until the lab clears it away."""

    smpp: int
    supplier_port: int
    engine = ""

    @abc.abstractmethod
    def processes(self) -> dict[int, str]: ...

    @abc.abstractmethod
    async def finish(self, parts: int) -> None:
        """Waits for the work that a run of this many parts has left behind."""


class Ours(Gateway):
    def __init__(self, lab: Lab, engine: str, setup: Setup, is_split: bool = False) -> None:
        self.lab, self.engine, self.setup = lab, engine, setup
        self.supplier_port, self.parts = setup.port or free_port(), 0
        self.engine_config = lab.engine_config(engine)
        flags = {it: ["--roles", it] for it in ROLES} if is_split else {"smsluice": []}
        self.nodes = {name: lab.spawn(self.config(setup), it) for name, it in flags.items()}
        self.node: Node = next(iter(self.nodes.values()))
        self.smpp = self.node.smpp

    def config(self, setup: Setup) -> str:
        return setup.catalogue(self.lab, self.supplier_port) + self.engine_config

    async def start(self) -> "Ours":
        for node in self.nodes.values():
            await node.start()
            await node.ready()
        await self.node.settled()
        payment = {"reference": "funds", "amount": str(FUNDS)}
        names = self.setup.customers if self.lab.options.prices else ()
        await asyncio.gather(*(self.node.api(f"balances/{it}/payments", payment) for it in names))
        return self

    def processes(self) -> dict[int, str]:
        return {node.process.pid: name for name, node in self.nodes.items()}

    async def finish(self, parts: int) -> None:
        self.parts += parts
        if self.lab.options.prices:
            await until_told(f"the charge for {self.parts} parts", self.has_charged)
        await self.node.settled()

    async def has_charged(self) -> bool:
        balances = (await self.node.api("balances"))["balances"]
        spent = sum(FUNDS - Decimal(it["balance"]) for it in balances)
        if spent > self.parts * PRICE:
            raise SystemExit(f"{self.parts} parts at {PRICE} were charged {spent}")
        return spent == self.parts * PRICE


class Peer(Gateway):
    def __init__(self, lab: Lab, command: str) -> None:
        self.smpp, self.supplier_port = PEER_PORTS
        if not all(map(is_free, PEER_PORTS)):
            raise SystemExit(f"a peer needs the ports {PEER_PORTS}, and one is in use")
        self.log = lab.folder / "peer.log"
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                shlex.split(command), stdout=log, stderr=log, start_new_session=True
            )
        lab.cleanup.callback(self.end)

    async def start(self) -> "Peer":
        await until("the peer's port", self.is_listening)
        return self

    def is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise SystemExit(f"the peer must stay in the foreground: {self.log.read_text()[-999:]}")
        return is_listened_on(self.smpp)

    def processes(self) -> dict[int, str]:
        return process_tree(self.process.pid)

    async def finish(self, parts: int) -> None:
        pass

    def end(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
