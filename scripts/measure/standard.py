"""The standard load at full speed, and where its CPU goes."""

from collections.abc import Sequence

from contest import Contender, alternate, duration, ours, peers
from lab import Lab
from load import Bench, faults
from node import free_port
from results import Row

# Microseconds for each part, below which a thread is not listed.
NOTICEABLE = 0.05


async def standard(lab: Lab) -> None:
    """Parts/s, CPU for each part and by thread, and peak memory, beside any peers."""
    contenders = ours(lab) + peers(lab)
    rows = await alternate(lab, contenders, lambda it: it.run(lab))
    rates = {it: row["parts_per_second"] for it, row in zip(contenders, rows)}
    lab.saturations.update({(it.name, it.engine): rate for it, rate in rates.items()})
    if fastest_peer := max((rate for it, rate in rates.items() if it.command), default=0):
        rows = [{**it, "times_the_peer": it["parts_per_second"] / fastest_peer} for it in rows]
    lab.results.show("medians", "The standard load; us is CPU microseconds for each part", rows)
    breakdown(lab, [it for it in rows if it["engine"]], "threads")
    breakdown(lab, [it for it in rows if not it["engine"]], "processes")


async def roles(lab: Lab) -> None:
    """The same on Kafka with a process for each role, for each role's CPU."""
    rows = await alternate(lab, ours(lab, ["kafka"], is_split=True), lambda it: it.run(lab))
    lab.results.show("medians", "The standard load with a process for each role", rows)
    breakdown(lab, rows, "processes")


def breakdown(lab: Lab, rows: Sequence[Row], by: str) -> None:
    columns = {f"{it['gateway']} {it['engine']}".strip(): it[by] for it in rows}
    used = sorted((-us, name) for it in columns.values() for name, us in it.items())
    names = dict.fromkeys(name for us, name in used if -us >= NOTICEABLE)
    lines = [{by: name, **{title: it.get(name) for title, it in columns.items()}} for name in names]
    lab.results.show(by, f"CPU microseconds for each part, by {by}", lines)


async def ceiling(lab: Lab) -> None:
    """The load tool with its customer bound straight to its supplier."""

    async def measure(_: Contender) -> Row:
        port = free_port()
        report = await Bench(lab, port, port, duration(lab)).report()
        return {
            "parts_per_second": report["parts_per_second"],
            "tool_us": 1e6 * report["cpu_seconds"] / report["submitted"],
            "peak_mib": report["peak_mib"],
            "faults": faults(report),
        }

    rows = await alternate(lab, [Contender("none")], measure)
    lab.results.show("medians", "The load tool's own ceiling", rows)


async def saturation(lab: Lab, contender: Contender) -> float:
    """Its standard rate: as `standard` has just found it, or else from one run."""
    key = contender.name, contender.engine
    if key not in lab.saturations:
        lab.saturations[key] = (await contender.run(lab))["parts_per_second"]
    return lab.saturations[key]
