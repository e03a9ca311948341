"""Every feature at a small size and at ten times that, to find the slow corners."""

import sys
from collections.abc import Awaitable, Callable

import wide_admin as admin
import wide_traffic as traffic
from contest import Contender, ours
from lab import Lab
from results import Row
from trial import Trial

Case = Callable[[Trial], Awaitable[None]]

# The smaller size of each.
SIZES: dict[Case, int] = {
    traffic.plain: 30_000,
    traffic.tls: 30_000,
    traffic.ucs2: 3_000,
    traffic.mo: 30_000,
    traffic.http: 30_000,
    traffic.storm: 100,
    traffic.scheduled: 100_000,
    traffic.drain: 50_000,
    admin.queues: 100_000,
    admin.trace: 100_000,
    admin.console: 100,
    admin.apply: 1_000,
    admin.sheets: 50_000,
    admin.export: 50_000,
}
CASES = {it.__name__: it for it in SIZES}


async def wide(lab: Lab) -> None:
    """Each feature at two sizes, with its cost for each item and the ratio."""
    rows, failures = [], []
    for name in lab.options.case or CASES:
        for contender in ours(lab):
            print(f"{name}, {contender.name} {contender.engine}", file=sys.stderr)
            try:
                rows += await compare(lab, contender, CASES[name])
            except SystemExit as failure:
                failures.append(f"{name}, {contender.name} {contender.engine}: {failure}")
    rows.sort(key=lambda it: -it["ratio"])
    title = "Ten times the size, worst ratio first; us is microseconds for each item, at that size"
    lab.results.show("cases", title, rows)
    if failures:
        raise SystemExit("\n".join(failures))


async def compare(lab: Lab, contender: Contender, case: Case) -> list[Row]:
    size = lab.scaled(SIZES[case], least=5)
    small, large = Trial(lab, contender, size), Trial(lab, contender, 10 * size)
    for trial in (small, large):
        with lab.apart():
            await case(trial)
    return [
        {
            "items": what,
            "gateway": contender.name if len(lab.options.binary) > 1 else "",
            "engine": contender.engine,
            "size": large.size,
            "ms_at_a_tenth": 1e3 * small.costs[what].seconds,
            "ms": 1e3 * cost.seconds,
            "ratio": cost.seconds / small.costs[what].seconds,
            "us": 1e6 * cost.seconds / large.size,
            "cpu_us": 1e6 * cost.cpu_seconds / large.size,
            "cpu_ratio": cost.cpu_seconds / small.costs[what].cpu_seconds,
        }
        for what, cost in large.costs.items()
    ]
