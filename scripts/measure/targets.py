"""The standard load under harder conditions, one at a time."""

import asyncio
import os
import signal
import time
from pathlib import Path

from contest import Contender, alternate, duration, ours, peers
from gateways import Ours, Setup, crowd_of
from lab import Lab
from load import WARM_UP, Bench, faults, metered, unmetered
from results import Row
from standard import saturation
from usage import Meter, disk_mib, peak_mib

LIGHT_RATE = 500
SYNC_SECONDS = 1
SOAK_SECONDS, SOAK_STEPS = 1200, 20


async def latency(lab: Lab) -> None:
    """Submit to supplier, at 500 parts/s and at half of saturation."""

    async def at(contender: Contender, rate: int) -> Row:
        row = await contender.run(lab, f"--rate {rate}")
        kept = {key: row[key] for key in ("gateway_us", "faults", "report")}
        times = row["report"]["submit_to_supplier"]
        return {"asked": rate, "parts_per_second": row["parts_per_second"], **times, **kept}

    async def at_half(contender: Contender) -> Row:
        return await at(contender, round(await saturation(lab, contender) / 2))

    contenders = ours(lab) + peers(lab)
    rows = await alternate(lab, contenders, lambda it: at(it, LIGHT_RATE))
    rows += await alternate(lab, contenders, at_half)
    lab.results.show("medians", "From submit to supplier", rows)


async def window_1(lab: Lab) -> None:
    """One bind with a window of 1, against the disk's own rate of syncs."""

    async def measure(contender: Contender) -> Row:
        appends, overwrites = (syncs_per_second(lab.folder, grows) for grows in (True, False))
        row = await contender.run(lab, "--binds 1 --window 1")
        rate = row["parts_per_second"]
        disk = {
            "synced_appends_per_second": appends,
            "share_of_those": rate / appends,
            "synced_overwrites_per_second": overwrites,
            "share_of_these": rate / overwrites,
        }
        return {
            "parts_per_second": rate,
            "ack_p50_ms": row["report"]["submit_to_ack"]["p50_ms"],
            **(disk if contender.engine == "embedded" else {}),
        }

    lab.results.show("medians", "A window of 1", await alternate(lab, ours(lab), measure))


def syncs_per_second(folder: Path, grows: bool) -> float:
    """Of one small write each. A file that grows must have its length synced too."""
    record, count, room = bytes(512), 0, 0 if grows else 32 << 20
    with open(folder / "syncs", "wb", buffering=0) as file:
        file.write(bytes(room))
        os.fsync(file.fileno())
        started = time.monotonic()
        while (seconds := time.monotonic() - started) < SYNC_SECONDS:
            at = count * len(record)
            os.pwrite(file.fileno(), record, at if grows else at % room)
            os.fdatasync(file.fileno())
            count += 1
    return count / seconds


async def pending(lab: Lab) -> None:
    """10,000,000 receipts pending, then kill -9, then their return in random order."""
    parts = lab.options.pending or lab.scaled(10_000_000)

    async def measure(contender: Contender) -> Row:
        standard_rate = await saturation(lab, contender)
        async with contender.ours(lab) as gateway:
            row = await hold_and_return(lab, gateway, parts)
        return {**row, "share_of_standard": row["parts_per_second"] / standard_rate}

    rows = await alternate(lab, ours(lab), measure, runs=1)
    lab.results.show("medians", f"{parts:,} receipts pending", rows)


async def hold_and_return(lab: Lab, gateway: Ours, parts: int) -> Row:
    node, filling = gateway.node, Meter(gateway.processes())
    bench = Bench(lab, gateway.smpp, gateway.supplier_port, f"--parts {parts} --hold-receipts")
    await bench.until_it_says(f"acknowledged {parts}, at the supplier {parts},")
    await gateway.finish(parts)
    # The link records what it has sent without any stage seeming to lag.
    await asyncio.sleep(1)
    fill_cpu, fill_peak = filling.total(), peak_mib(gateway.processes())
    disk = disk_mib(node.folder / "data")

    await node.end(signal.SIGKILL)
    bench.release_receipts()
    await node.start()
    returning = Meter(gateway.processes())
    report = await bench.report()
    if not report["clean"]:
        raise SystemExit(f"the run was not clean: {faults(report)}")
    held = report["held"]
    return {
        "parts_per_second": parts / (held["fill_seconds"] + held["return_seconds"]),
        "sent_per_second": parts / held["fill_seconds"],
        "returned_per_second": parts / max(held["return_seconds"], 1e-3),
        "restart_seconds": held["first_receipt_seconds"],
        "sending_us": 1e6 * fill_cpu / parts,
        "returning_us": 1e6 * returning.total() / parts,
        "peak_mib": max(fill_peak, peak_mib(gateway.processes())),
        "disk_mib": disk,
        "report": report,
    }


async def crowd(lab: Lab) -> None:
    """1,000 customers with a bind each and 200 suppliers, all active."""
    setup, flags = crowd_of(lab.scaled(1000, least=5))
    customers, suppliers = len(setup.customers), len(setup.suppliers)

    async def measure(contender: Contender) -> Row:
        standard_rate = await saturation(lab, contender)
        async with contender.ours(lab, setup) as gateway:
            row = await metered(lab, gateway, f"{flags} {duration(lab)}")
            for by, wanted in (("customer", customers), ("supplier", suppliers)):
                active = (await gateway.node.api(f"traffic/breakdown?by={by}"))["rows"]
                if len(active) != wanted:
                    raise SystemExit(f"{len(active)} of {wanted} {by}s had traffic")
        return {**row, "share_of_standard": row["parts_per_second"] / standard_rate}

    rows = await alternate(lab, ours(lab), measure)
    lab.results.show("medians", f"{customers:,} customers and {suppliers} suppliers", rows)


async def soak(lab: Lab) -> None:
    """20 minutes at half of saturation: memory, disk and p99 by the minute."""
    step = lab.scaled(SOAK_SECONDS // SOAK_STEPS)
    # So that for most of the run, as much is dropped as is stored.
    retention = step * SOAK_STEPS // 4
    setup = Setup(top=f"history.retention = '{retention}s'\nevents.retention = '{retention}s'")
    for contender in ours(lab):
        rate = round(await saturation(lab, contender) / 2)
        async with contender.ours(lab, setup) as gateway:
            rows = await watch(lab, gateway, rate, step)
        title = f"{contender.name} {contender.engine} at {rate:,} parts/s, keeping {retention} s"
        who = {"gateway": contender.name, "engine": contender.engine}
        lab.results.show("steps", title, [who | it for it in rows])


async def watch(lab: Lab, gateway: Ours, rate: int, step: int) -> list[Row]:
    await unmetered(lab, gateway, WARM_UP)
    # A little longer, so that the last step is whole.
    flags = f"--rate {rate} --duration {1000 * step * SOAK_STEPS + 200}ms --interval {step}s"
    bench = Bench(lab, gateway.smpp, gateway.supplier_port, flags)
    await bench.until_it_says("acknowledged")
    started, samples = time.monotonic() - 1, []
    has_broker = gateway.engine == "kafka" and lab.broker_pids()
    for number in range(1, SOAK_STEPS + 1):
        await asyncio.sleep(started + number * step - time.monotonic())
        samples.append(
            {
                "seconds": number * step,
                "memory_mib": gateway.node.figure("VmRSS") // 1024,
                "disk_mib": disk_mib(gateway.node.folder / "data"),
                "broker_disk_mib": disk_mib(lab.kafka_dir) if has_broker else None,
            }
        )
    report = await bench.report()
    if not report["clean"]:
        raise SystemExit(f"the run was not clean: {faults(report)}")
    return [
        {
            **sample,
            "parts_per_second": interval["parts_per_second"],
            "to_supplier_p99_ms": interval["submit_to_supplier"]["p99_ms"],
            "to_receipt_p99_ms": interval["submit_to_receipt"]["p99_ms"],
        }
        for sample, interval in zip(samples, report["intervals"])
    ]
