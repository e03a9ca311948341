"""Takes the figures in docs/, on loopback. Linux only. docs/performance.md has the method."""

import argparse
import asyncio
import contextlib
import io
import os
import platform
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from backlog import backlog
from chart import draw
from lab import ROOT, Lab
from rates import rates
from restarts import failover, idle, restore
from results import Row
from standard import ceiling, roles, standard
from targets import crowd, latency, pending, soak, window_1
from traces import traces
from wide import CASES, wide

Figure = Callable[[Lab], Awaitable[None]]

# These alternate between binaries by themselves.
TABLES: list[Figure] = [standard, roles, ceiling, latency, window_1, pending, crowd, soak, wide]
# These print lines, which are kept as they are.
PROSE: list[Figure] = [failover, restore, idle, backlog, rates, traces]
KAFKA_ONLY: list[Figure] = [roles, failover]
RECORDED = "runs", "scale", "seconds", "window", "load", "prices"
FIGURES = {it.__name__.replace("_", "-"): it for it in TABLES + PROSE}


def parse() -> argparse.Namespace:
    listing = "".join(f"  {name:<10}{it.__doc__}\n" for name, it in FIGURES.items())
    parser = argparse.ArgumentParser(
        "python3 scripts/measure",
        description=__doc__,
        epilog=f"figures:\n{listing}  {'all':<10}All of these.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("figures", nargs="*", metavar="FIGURE")
    add("--binary", type=Path, action="append", help="repeat to compare; default: release build")
    add("--tool", type=Path, help="the binary whose `bench` is the load; default: the last one")
    add("--peer", action="append", default=[], metavar="COMMAND", help="starts another gateway")
    add("--peer-name", action="append", default=[], metavar="NAME", help="what to call it")
    add("--engine", choices=["embedded", "kafka"], help="default: both")
    add("--runs", type=int, default=3, help="of which to take the median; default: 3")
    add("--scale", type=float, default=1, help="multiplies sizes and times, for a quick try")
    add("--seconds", type=int, help="of each run of the standard load; default: 10")
    add("--window", type=int, default=64, help="of the gateway's binds; default: 64")
    add("--load", default="", metavar="FLAGS", help="for the full-speed runs, like '--binds 8'")
    add("--no-prices", action="store_false", dest="prices", help="leave pricing off")
    add("--json", type=Path, metavar="FILE", help="keeps the results, beside others that it has")
    add("--chart", type=Path, metavar="FILE", help="draws the results of standard as SVG")
    add("--case", action="append", choices=CASES, metavar="NAME", help=f"of wide: {' '.join(CASES)}")
    add("--brokers", type=int, default=1, help="how many to start; default: 1")
    add("--bootstrap", help="brokers that are running, in place of its own; their CPU is not known")
    add("--pending", type=int, help="receipts, for pending and restore")
    add("--size", type=int, help="messages, for backlog and traces; default: 2,000,000")
    add("--rows", type=int, help="of each sheet, for rates; default: 500,000")
    add("--no-move", action="store_true", help="end backlog before its move")
    options = parser.parse_args()

    if unknown := set(options.figures) - {*FIGURES, "all"}:
        parser.error(f"there is no figure {min(unknown)}; choose from {', '.join(FIGURES)} and all")
    if not options.figures and not options.chart:
        parser.error("name a figure; --help lists them")
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    options.binary = [it.resolve() for it in options.binary or [ROOT / "target/release/smsluice"]]
    options.tool = (options.tool or options.binary[-1]).resolve()
    for binary in [*options.binary, options.tool]:
        if options.figures and not binary.is_file():
            parser.error(f"there is no {binary}; run `cargo build --release`")
    options.size = options.size or max(1, round(2_000_000 * options.scale))
    options.rows = options.rows or max(1, round(500_000 * options.scale))
    if "all" in options.figures:
        left_out = KAFKA_ONLY if options.engine == "embedded" else []
        options.figures = [name for name, it in FIGURES.items() if it not in left_out]
    return options


def conditions(lab: Lab) -> Row:
    models = (it for it in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in it)
    disk = subprocess.check_output(["df", "--output=fstype", lab.folder], text=True).split()[-1]
    if disk == "tmpfs":
        raise SystemExit(f"{lab.folder} is in memory, where a sync is free; set TMPDIR to a disk")
    return {
        "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "cpu": next(models, platform.machine()).rpartition(": ")[2],
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        "file_system": disk,
        **{it: getattr(lab.options, it) for it in RECORDED},
    }


class Transcript(io.StringIO):
    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


async def take(lab: Lab, figure: Figure) -> None:
    if figure in TABLES:
        return await figure(lab)
    for binary in lab.options.binary:
        lab.binary = binary
        with lab.apart(), contextlib.redirect_stdout(Transcript()) as transcript:
            await figure(lab)
        lab.results.keep("lines", transcript.getvalue().splitlines())


def main() -> None:
    options, failed = parse(), []
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # So that `timeout` too leaves nothing running.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with contextlib.ExitStack() as cleanup:
        lab = Lab(options, cleanup)
        for name in options.figures:
            lab.results.begin(name, conditions(lab))
            try:
                with lab.apart():
                    asyncio.run(take(lab, FIGURES[name]))
            except SystemExit as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
                lab.results.keep("failures", [str(failure)])
                failed.append(name)
        if options.chart:
            draw(lab.results.figures, options.chart)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


main()
