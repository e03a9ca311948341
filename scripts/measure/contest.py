"""Runs the same load on several gateways in turn, so that the machine's drift falls on all alike."""

import contextlib
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gateways import Ours, Peer, Setup
from lab import Lab
from load import WARM_UP, metered, unmetered
from results import Row, cell, median

RUN_SECONDS = 10
BROKER_WARM_UP_SECONDS = 15
EXAMPLE = Setup()


@dataclass(frozen=True)
class Contender:
    name: str
    engine: str = ""
    binary: Path | None = None
    is_split: bool = False
    command: str = ""

    @contextlib.asynccontextmanager
    async def ours(self, lab: Lab, setup: Setup = EXAMPLE) -> AsyncIterator[Ours]:
        """On a fresh folder, and fresh topics."""
        assert self.binary
        with lab.apart():
            lab.binary = self.binary
            if self.engine == "kafka":
                await warm_the_broker(lab)
            yield await Ours(lab, self.engine, setup, self.is_split).start()

    @contextlib.asynccontextmanager
    async def peer(self, lab: Lab) -> AsyncIterator[Peer]:
        with lab.apart():
            yield await Peer(lab, self.command).start()

    async def run(self, lab: Lab, flags: str = "") -> Row:
        """The standard load, once a few parts have shown that it is up."""
        async with self.peer(lab) if self.command else self.ours(lab) as gateway:
            await unmetered(lab, gateway, WARM_UP)
            return await metered(lab, gateway, f"{duration(lab)} {flags or lab.options.load}")


async def warm_the_broker(lab: Lab) -> None:
    """Java is slow until it has compiled what it runs most."""
    if not lab.is_broker_warm:
        with lab.apart():
            gateway = await Ours(lab, "kafka", EXAMPLE).start()
            await unmetered(lab, gateway, f"--duration {lab.scaled(BROKER_WARM_UP_SECONDS)}s")
        lab.is_broker_warm = True


def duration(lab: Lab) -> str:
    return f"--duration {lab.options.seconds or lab.scaled(RUN_SECONDS)}s"


def ours(lab: Lab, engines: Sequence[str] = (), is_split: bool = False) -> list[Contender]:
    binaries: list[Path] = lab.options.binary
    names = [it.name for it in binaries]
    if len(set(names)) < len(names):
        names = [f"{number}: {it}" for number, it in enumerate(binaries, 1)]
    return [
        Contender(name, engine, binary, is_split)
        for engine in engines or lab.engines
        for name, binary in zip(names, binaries)
    ]


def peers(lab: Lab) -> list[Contender]:
    commands, names = lab.options.peer, iter(lab.options.peer_name)
    return [Contender(next(names, it), command=it) for it in commands]


async def alternate(
    lab: Lab,
    contenders: Sequence[Contender],
    measure: Callable[[Contender], Awaitable[Row]],
    runs: int = 0,
) -> list[Row]:
    """Keeps every run, and returns each contender's medians."""
    taken: dict[Contender, list[Row]] = {it: [] for it in contenders}
    for number in range(1, (runs or lab.options.runs) + 1):
        for contender, rows in taken.items():
            row = await measure(contender)
            numbers = (f"{key} {cell(it)}" for key, it in row.items() if isinstance(it, float))
            title = f"run {number}, {contender.name} {contender.engine}".strip()
            print(f"{title}: {', '.join(numbers)}", file=sys.stderr)
            rows.append({"gateway": contender.name, "engine": contender.engine, **row})
            lab.results.keep("runs", rows[-1:])
    medians = [median(rows) for rows in taken.values()]
    for row, rows in zip(medians, taken.values()):
        row.pop("report", None)
        if len(rows) > 1 and "parts_per_second" in row:
            rates = [it["parts_per_second"] for it in rows]
            row["range"] = f"{min(rates):,.0f} to {max(rates):,.0f}"
    return medians
