"""One run of `smsluice bench`, and what it cost."""

import asyncio
import json
import os
import subprocess
import tempfile
from pathlib import Path

from gateways import CUSTOMER, PASSWORD, Gateway, Peer
from lab import Lab
from results import Row
from usage import Meter, peak_mib

FAULTS = (
    *("stalled", "refused", "unacknowledged", "lost", "repeated", "altered", "foreign"),
    *("out_of_order", "split_across_binds", "receipts_missing", "receipts_repeated"),
    *("receipts_not_delivered", "receipts_unknown"),
)
WARM_UP = "--parts 200"


class Bench:
    """The load tool, started."""

    def __init__(self, lab: Lab, smpp: int, supplier_port: int, flags: str) -> None:
        command = [str(lab.options.tool), "bench", "--json", "--wait", "2m", *flags.split()]
        command += ["--listen", f"127.0.0.1:{supplier_port}"]
        if "--http" not in command:
            command += ["--gateway", f"127.0.0.1:{smpp}"]
            command += ["--system-id", CUSTOMER, "--password", PASSWORD]
        folder = Path(tempfile.mkdtemp(dir=lab.folder))
        self.out, self.progress = folder / "out", folder / "progress"
        with open(self.out, "w") as out, open(self.progress, "w") as progress:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=out, stderr=progress
            )
        lab.cleanup.callback(self.process.kill)
        self.ending = asyncio.create_task(asyncio.to_thread(os.wait4, self.process.pid, 0))

    async def until_it_says(self, words: str) -> None:
        """The tool itself gives up if nothing moves."""
        while words not in self.progress.read_text():
            if self.ending.done():
                raise SystemExit(f"the load ended too soon: {faults(await self.report())}")
            await asyncio.sleep(0.1)

    def release_receipts(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    async def report(self) -> Row:
        """Waits for its report, and adds what the tool itself used."""
        _, self.process.returncode, used = await self.ending
        if not (text := self.out.read_text()):
            raise SystemExit(f"the load tool failed: {self.progress.read_text()[-1000:]}")
        own = {"cpu_seconds": used.ru_utime + used.ru_stime, "peak_mib": used.ru_maxrss / 1024}
        return {**json.loads(text), **own}


def faults(report: Row) -> str:
    return ", ".join(f"{int(report[key])} {key}" for key in FAULTS if report[key])


async def unmetered(lab: Lab, gateway: Gateway, flags: str) -> Row:
    """A peer's faults are its own affair. One of ours ends the measurement."""
    report = await Bench(lab, gateway.smpp, gateway.supplier_port, flags).report()
    if not report["clean"] and not isinstance(gateway, Peer):
        raise SystemExit(f"the run was not clean: {faults(report)}; {report['first_refusal']}")
    await gateway.finish(report["acknowledged"])
    return report


async def metered(lab: Lab, gateway: Gateway, flags: str) -> Row:
    """Times are CPU microseconds for each part, with the work that follows the last receipt."""
    own = Meter(gateway.processes())
    brokers = Meter(dict.fromkeys(lab.broker_pids() if gateway.engine == "kafka" else [], ""))
    report = await unmetered(lab, gateway, flags)
    each = 1e6 / report["submitted"]
    return {
        "parts_per_second": report["parts_per_second"],
        "gateway_us": own.total() * each,
        "broker_us": brokers.total() * each if brokers.processes else None,
        "tool_us": report["cpu_seconds"] * each,
        "peak_mib": peak_mib(own.processes),
        "faults": faults(report),
        "processes": {name: it * each for name, it in own.by_process().items()},
        "threads": {name: it * each for name, it in own.by_thread().items()},
        "report": report,
    }
