"""The cases of `wide` that an operator meets."""

import asyncio
import functools
import signal
import tempfile
from dataclasses import replace
from pathlib import Path

from gateways import CUSTOMER, Setup, crowd_of
from load import unmetered
from node import Node, until_told
from peers import Supplier
from rates import write_csv, write_xlsx
from trial import Trial
from wide_traffic import Sender

PARTS_FOR_EACH_CUSTOMER = 200
ONE = f"{CUSTOMER}0"
# What each page of the console asks for when it opens.
PAGES = {
    "overview": "traffic?window=5m traffic/breakdown?by=supplier suppliers alerts status",
    "suppliers": "suppliers traffic/breakdown?by=supplier",
    "one supplier": "suppliers traffic?window=1h&supplier=s0 queues?supplier=s0",
    "customers": "customers traffic/breakdown?by=customer",
    "one customer": f"customers traffic?window=1h&customer={ONE} balances?customer={ONE}",
    "delivery": "traffic?window=24h traffic/breakdown?by=country&window=24h",
    "messages": "messages",
    "unmatched receipts": "receipts/unmatched",
    "queues": "queues mailboxes",
    "balances": "balances",
    "one balance": f"balances?customer={ONE} balances/{ONE}/payments",
    "margins": "margins?by=customer,supplier",
    "rates": "rates",
    "exports": "exports",
    "catalogue": "catalogue/versions catalogue",
    "nodes": "status",
    "alerts": "alerts",
    "audit": "audit",
}


async def await_waiting(node: Node, supplier: str, count: int) -> None:
    async def are_waiting() -> bool:
        queues = (await node.api(f"queues?supplier={supplier}"))["queues"]
        return bool(sum(it["waiting"] for it in queues) == count)

    await until_told(f"{count} messages for {supplier}", are_waiting)


async def queues(trial: Trial) -> None:
    setup = Setup(suppliers=("carrier", "spare"))
    async with trial.gateway(setup, await Supplier().listen()) as gateway:
        node = gateway.node
        await node.api("queues/pause", {})
        with trial.timing("messages put in a paused queue"):
            await (await trial.bind(Sender)).send(trial.size)
            await await_waiting(node, "carrier", trial.size)
        listing = functools.partial(node.command, "queue", "list", "--json")
        await trial.reading("queued messages listed", listing)
        with trial.timing("queued messages counted by prefix"):
            await listing("--prefix", "44770000")
        await node.end(signal.SIGKILL)
        await trial.starting("queued messages: start-up after kill -9")
        await node.settled()
        with trial.timing("queued messages moved"):
            await node.command("queue", "move", "--supplier", "carrier", "--to", "spare", "--yes")
            await await_waiting(node, "spare", trial.size)
        with trial.timing("queued messages purged"):
            await node.command("queue", "purge", "--supplier", "spare", "--yes")
            await await_waiting(node, "spare", 0)


async def trace(trial: Trial) -> None:
    async with trial.gateway() as gateway:
        node = gateway.node
        await unmetered(trial.lab, gateway, "--parts 1")
        [oldest] = (await node.api("messages"))["messages"]
        await unmetered(trial.lab, gateway, f"--parts {trial.size} --seed 2")
        await node.end()
        await trial.starting("parts in history: start-up")
        await node.settled()

        async def find(sought: str) -> None:
            found = (await node.api(f"messages?q={sought}"))["messages"]
            if all(it["id"] != oldest["id"] for it in found):
                raise SystemExit(f"{sought} does not find the oldest message")

        keys = {
            "our id": oldest["id"],
            "the supplier's id": oldest["supplier_ids"][0],
            "number": oldest["destination"],
        }
        for by, key in keys.items():
            await trial.reading(f"parts in history: trace by {by}", functools.partial(find, key))
        paths = {"a timeline": f"messages/{oldest['id']}", "no match": "messages?q=999123456789"}
        for what, path in paths.items():
            await trial.reading(f"parts in history: {what}", functools.partial(node.api, path))


async def console(trial: Trial) -> None:
    setup, flags = crowd_of(trial.size)
    async with trial.gateway(setup) as gateway:

        async def open_page(paths: str) -> None:
            await asyncio.gather(*map(gateway.node.api, paths.split()))

        parts = PARTS_FOR_EACH_CUSTOMER * trial.size
        await unmetered(trial.lab, gateway, f"{flags} --parts {parts}")
        for page, paths in PAGES.items():
            what = f"active customers: console, {page}"
            await trial.reading(what, functools.partial(open_page, paths))


async def apply(trial: Trial) -> None:
    names = tuple(f"c{n}" for n in range(trial.size))
    route = "[[routes]]\ncustomers = ['{}']\nprefixes = ['44']\nsuppliers = ['carrier']\n"
    whole = Setup(names, routes="".join(map(route.format, names)))
    changes = {"all new": whole, "one line changed": replace(whole, supplier="rate = 100")}
    async with trial.gateway(supplier=await Supplier().listen()) as gateway:
        node = gateway.node
        for what, setup in changes.items():
            node.configure(gateway.config(setup))
            with trial.timing(f"customers with a route each: apply, {what}"):
                await node.command("apply", "smsluice.toml")
        await node.end()
        await trial.starting("customers with a route each: start-up")


async def sheets(trial: Trial) -> None:
    async with trial.gateway(supplier=await Supplier().listen()) as gateway:
        node = gateway.node
        for edition, (kind, write) in enumerate({"csv": write_csv, "xlsx": write_xlsx}.items()):
            write(node.folder / f"sheet.{kind}", trial.size, edition)
            with trial.timing(f"rows of a rate sheet imported from {kind.upper()}"):
                await node.command("rates", "import", "--supplier", "carrier", f"sheet.{kind}")
        await node.end()
        await trial.starting("rows of a price book: start-up")


async def export(trial: Trial) -> None:
    # Records wait until the folder is there.
    folder = Path(tempfile.mkdtemp(dir=trial.lab.folder)) / "out"
    setup = Setup(top=f"exports.billing = {{ folder = '{folder}', interval = '24h' }}")
    async with trial.gateway(setup, await Supplier(gives_receipts=True).listen()) as gateway:

        async def has_waiting(records: int) -> bool:
            [billing] = (await gateway.node.api("exports"))["exports"]
            return bool(billing["waiting_records"] == records and billing["state"] != "unknown")

        with trial.timing("one-part messages with receipts and billing records"):
            await (await trial.bind(Sender)).round_trip(trial.size)
            await until_told("the records", lambda: has_waiting(trial.size), pause=0.02)
        folder.mkdir()
        with trial.timing("billing records exported"):
            await gateway.node.api("exports/billing/cut", {})
            await until_told("the files", lambda: has_waiting(0), pause=0.02)
    if (records := sum(it.read_bytes().count(b"\n") - 1 for it in folder.iterdir())) != trial.size:
        raise SystemExit(f"the files hold {records} of {trial.size} records")
