"""The cases of `wide` that carry messages."""

import asyncio
import ssl
import subprocess
import time
from pathlib import Path

from gateways import TOKEN, Setup
from load import metered
from node import free_port, until, until_counted, until_told
from peers import DELIVER, SUBMIT, Customer, Supplier, code_template, pdu, short_message
from trial import Cost, Trial

UDHI, UCS2 = 0x40, 8
# 67 characters, all in the GSM alphabet, so ten parts become five.
PART = "Grüße aus Köln! Ihr Café öffnet täglich früh, und schließt spät. ".ljust(67, "-")


class Sender(Customer):
    """Whose every submit must be accepted."""

    WINDOW = 1024

    async def send(self, count: int) -> None:
        self.submit(count)
        await until_counted("the submits", lambda: self.accepted + self.refusals, self.wanted)
        if self.refusals:
            raise SystemExit(f"{self.refusals} submits were refused")

    async def round_trip(self, count: int) -> None:
        await self.send(count)
        await self.receive(self.wanted)

    async def receive(self, count: int) -> None:
        await until_counted("the deliveries", lambda: self.receipts, count)


async def plain(trial: Trial) -> None:
    async with trial.gateway(supplier=await Supplier(gives_receipts=True).listen()):
        sender = await trial.bind(Sender)
        with trial.timing("one-part messages with receipts"):
            await sender.round_trip(trial.size)


def certify(folder: Path) -> tuple[Path, ssl.SSLContext, ssl.SSLContext]:
    """A self-signed certificate with its key, and both ends of a connection that use it."""
    pem = folder / "tls.pem"
    command = "openssl req -x509 -days 30 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    command += " -subj /CN=measure -addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    command += " -addext basicConstraints=CA:FALSE"
    pem.write_bytes(subprocess.check_output(command.split(), stderr=subprocess.DEVNULL))
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(pem)
    return pem, server, ssl.create_default_context(cafile=pem)


def tls_port(port: int, pem: Path) -> str:
    return f"smpp.tls = {{ listen = '127.0.0.1:{port}', certificate = '{pem}', key = '{pem}' }}"


async def tls(trial: Trial) -> None:
    (pem, server, client), port = certify(trial.lab.folder), free_port()
    setup = Setup(top=tls_port(port, pem), supplier=f"tls.ca = '{pem}'")
    async with trial.gateway(setup, await Supplier(gives_receipts=True).listen(server)):
        sender = await trial.bind(Sender, port=port, tls=client)
        with trial.timing("one-part messages with receipts, TLS on both sides"):
            await sender.round_trip(trial.size)


class LongSender(Sender):
    def submits(self, numbers: range) -> bytes:
        text = PART.encode("utf-16-be")

        def part(number: int) -> bytes:
            message, index = divmod(number - 1, 10)
            header = bytes([5, 0, 3, message % 256, 10, index + 1])
            body = short_message(b"4477%08d" % message, header + text, UDHI, UCS2)
            return pdu(SUBMIT, number, body)

        return b"".join(map(part, numbers))


async def ucs2(trial: Trial) -> None:
    supplier = await Supplier(gives_receipts=True).listen()
    async with trial.gateway(Setup(supplier="profile.alphabets = ['gsm']"), supplier):
        sender = await trial.bind(LongSender)
        with trial.timing("ten-part UCS-2 messages, converted to five parts of GSM"):
            await sender.round_trip(10 * trial.size)
        if supplier.submits != 5 * trial.size:
            raise SystemExit(f"{trial.size} messages left in {supplier.submits} parts")


async def mo(trial: Trial) -> None:
    def reply(number: int) -> bytes:
        body = short_message(b"70123", b"Yes please", source=b"\1\1" + b"4477%08d" % number)
        return pdu(DELIVER, number, body)

    supplier = await Supplier().listen()
    async with trial.gateway(Setup(customer="numbers = ['70123']"), supplier):
        receiver = await trial.bind(Sender)
        with trial.timing("MOs"):
            supplier.links[0].stream(map(reply, range(1, trial.size + 1)))
            await receiver.receive(trial.size)


async def http(trial: Trial) -> None:
    customer = f"tokens = ['{TOKEN}']\nwebhook.allowed_networks = ['127.0.0.1/32']"
    webhook = "--webhook 127.0.0.1:0"
    loads = {
        "parts by HTTP, a message to a request": "",
        "parts by HTTP, in batches of 100": "--batch 100",
        "parts by HTTP, a message to a request, with webhooks": webhook,
        "parts by HTTP, in batches of 100, with webhooks": f"--batch 100 {webhook}",
    }
    async with trial.gateway(Setup(customer=customer)) as gateway:
        common = f"--http 127.0.0.1:{gateway.node.http} --token {TOKEN} --parts {trial.size}"
        for what, flags in loads.items():
            row = await metered(trial.lab, gateway, f"{common} {flags}")
            trial.costs[what] = Cost(row["report"]["seconds"], row["gateway_us"] * trial.size / 1e6)


async def storm(trial: Trial) -> None:
    (pem, _, client), port = certify(trial.lab.folder), free_port()
    names = tuple(f"c{n}" for n in range(trial.size))

    async def bind_all(tls: ssl.SSLContext | None = None) -> list[Customer]:
        where = port if tls else 0
        return await asyncio.gather(*(trial.bind(Customer, it, where, tls) for it in names))

    async with trial.gateway(Setup(names, top=tls_port(port, pem)), await Supplier().listen()):
        binds = await bind_all()
        for how, way in {"": None, ", with TLS": client}.items():
            with trial.timing(f"binds cut and made again at once{how}"):
                for bind in binds:
                    bind.transport.abort()
                binds = await bind_all(way)


async def scheduled(trial: Trial) -> None:
    async with trial.gateway(supplier=await Supplier(gives_receipts=True).listen()) as gateway:
        # A tenth as many, sent at once, show how long the rest will take to queue.
        sender, started = await trial.bind(Sender), time.time()
        await sender.round_trip(trial.size // 10)
        due = int(time.time() + 15 * (time.time() - started) + 4)
        sender.template = code_template(time.strftime("%y%m%d%H%M%S000+", time.gmtime(due)).encode())
        await sender.send(trial.size)

        async def are_queued() -> bool:
            if time.time() > due:
                raise SystemExit("the messages fell due before all were queued")
            queues = (await gateway.node.api("queues"))["queues"]
            return bool(sum(it["scheduled"] for it in queues) == trial.size)

        await until_told("the scheduled messages", are_queued)
        await asyncio.sleep(due - time.time())
        with trial.timing("scheduled messages falling due at once, to their receipts"):
            await sender.receive(sender.wanted)


async def drain(trial: Trial) -> None:
    supplier = await Supplier().listen()
    async with trial.gateway(supplier=supplier) as gateway:
        sender = await trial.bind(Sender)
        await sender.send(trial.size)
        sender.transport.close()
        await until_counted("the supplier", lambda: supplier.submits, trial.size)
        await until("the link", lambda: supplier.links)

        async def are_waiting() -> bool:
            mailboxes = (await gateway.node.api("mailboxes"))["mailboxes"]
            return bool(sum(it["waiting"] for it in mailboxes) == trial.size)

        with trial.timing("receipts stored for an offline customer"):
            supplier.links[0].stream(map(supplier.receipt, range(1, trial.size + 1)))
            await until_told("the receipts", are_waiting)
        with trial.timing("receipts drained by that customer, on one bind"):
            await (await trial.bind(Sender)).receive(trial.size)
