"""Just enough SMPP to load a gateway and to see when it answers."""

import asyncio
import itertools
import struct
import time
from collections.abc import Iterator
from ssl import SSLContext
from typing import Self, cast

SUBMIT, DELIVER, BIND, RESPONSE = 4, 5, 9, 1 << 31
HEADER = struct.Struct(">4I")


def pdu(command: int, sequence: int, body: bytes = b"") -> bytes:
    return HEADER.pack(16 + len(body), command, 0, sequence) + body


def short_message(
    destination: bytes,
    text: bytes,
    esm_class: int = 0,
    data_coding: int = 0,
    source: bytes = b"\5\0Acme",
    schedule: bytes = b"",
) -> bytes:
    """It asks for a receipt. The source begins with its type and its numbering plan."""
    head = b"\0%b\0\1\1%b\0%c\0\0%b\0" % (source, destination, esm_class, schedule)
    return head + bytes([0, 1, 0, data_coding, 0, len(text)]) + text


def code_template(schedule: bytes = b"") -> bytes:
    """A submit with gaps for its sequence number, the end of its destination, and a code."""
    text = b"Your code is CCCCCC. It is valid for ten minutes. Do not share it."
    body = short_message(b"4477DDDDDDDD", text, schedule=schedule)
    whole = pdu(SUBMIT, int.from_bytes(b"SSSS"), body)
    for mark, gap in ((b"%", b"%%"), (b"SSSS", b"%b"), (b"D" * 8, b"%08d"), (b"C" * 6, b"%06d")):
        whole = whole.replace(mark, gap)
    return whole


class Peer(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport, self.input = cast(asyncio.Transport, transport), b""

    def on_pdu(self, command: int, status: int, sequence: int, body: bytes) -> bytes:
        raise NotImplementedError

    def data_received(self, data: bytes) -> None:
        data, at, output = self.input + data, 0, []
        while len(data) - at >= 16:
            length, command, status, sequence = HEADER.unpack_from(data, at)
            if len(data) - at < length:
                break
            output.append(self.on_pdu(command, status, sequence, data[at + 16 : at + length]))
            at += length
        self.input = data[at:]
        self.write(b"".join(output))

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)


class Supplier:
    """Takes every bind and submit, and sends no receipt unless asked to."""

    def __init__(self, delay: float = 0, gives_receipts: bool = False) -> None:
        self.delay, self.gives_receipts, self.submits = delay, gives_receipts, 0
        self.links: list[Link] = []

    async def listen(self, tls: SSLContext | None = None) -> Self:
        loop = asyncio.get_running_loop()
        self.server = await loop.create_server(self.connect, "127.0.0.1", 0, backlog=1024, ssl=tls)
        self.port = self.server.sockets[0].getsockname()[1]
        return self

    def connect(self) -> "Link":
        return Link(self)

    def receipt(self, number: int) -> bytes:
        text = b"id:%016x sub:001 dlvrd:001 stat:DELIVRD err:000" % number
        return pdu(DELIVER, number, short_message(b"1", text, esm_class=4))

    def send_receipt(self, number: int) -> None:
        self.links[-1].write(self.receipt(number))


class Link(Peer):
    WINDOW = 1024

    def __init__(self, supplier: Supplier) -> None:
        self.supplier, self.first_submit_at = supplier, 0.0
        self.deliveries: Iterator[bytes] = iter(())

    def stream(self, deliveries: Iterator[bytes]) -> None:
        """Sends them as fast as they are answered."""
        self.deliveries = deliveries
        self.write(b"".join(itertools.islice(deliveries, self.WINDOW)))

    def on_pdu(self, command: int, status: int, sequence: int, body: bytes) -> bytes:
        supplier = self.supplier
        if command & RESPONSE:
            return next(self.deliveries, b"")
        if command == BIND:
            supplier.links.append(self)
            return pdu(BIND | RESPONSE, sequence, b"smsc\0")
        if command != SUBMIT:
            return pdu(command | RESPONSE, sequence)
        self.first_submit_at = self.first_submit_at or time.monotonic()
        supplier.submits += 1
        response = pdu(SUBMIT | RESPONSE, sequence, b"%016x\0" % supplier.submits)
        if supplier.gives_receipts:
            response += supplier.receipt(supplier.submits)
        if not supplier.delay:
            return response
        asyncio.get_running_loop().call_later(supplier.delay, self.write, response)
        return b""

    def connection_lost(self, error: Exception | None) -> None:
        if self in self.supplier.links:
            self.supplier.links.remove(self)


class Customer(Peer):
    WINDOW = 256
    template = code_template()

    def __init__(self) -> None:
        self.bound = asyncio.get_running_loop().create_future()
        self.wanted = self.accepted = self.in_flight = self.sequence = self.receipts = 0
        self.refusals = 0

    @classmethod
    async def bind(
        cls, port: int, name: str, password: str = "pw", tls: SSLContext | None = None
    ) -> Self:
        """Tries for as long as the gateway is starting."""
        loop = asyncio.get_running_loop()
        for _ in range(6000):
            _, customer = await loop.create_connection(cls, "127.0.0.1", port, ssl=tls)
            customer.write(pdu(BIND, 1, f"{name}\0{password}\0\0\x34\0\0\0".encode()))
            if await customer.bound:
                return customer
            customer.transport.close()
            await asyncio.sleep(0.05)
        raise SystemExit(f"{name} cannot bind")

    def submit(self, count: int) -> None:
        self.wanted += count
        self.write(self.fill_window())

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.write(self.fill_window())

    def fill_window(self) -> bytes:
        count = max(0, min(self.WINDOW, self.wanted - self.accepted) - self.in_flight)
        numbers = range(self.sequence + 1, self.sequence + count + 1)
        self.in_flight += count
        self.sequence += count
        return self.submits(numbers)

    def submits(self, numbers: range) -> bytes:
        return b"".join([self.template % (n.to_bytes(4), n, n % 1_000_000) for n in numbers])

    def on_pdu(self, command: int, status: int, sequence: int, body: bytes) -> bytes:
        if command == BIND | RESPONSE:
            self.bound.set_result(status == 0)
        elif command == SUBMIT | RESPONSE:
            self.in_flight -= 1
            self.accepted += status == 0
            self.refusals += status != 0
        elif not command & RESPONSE:
            self.receipts += command == DELIVER
            return pdu(command | RESPONSE, sequence, b"\0" * (command == DELIVER))
        return b""

    def connection_lost(self, error: Exception | None) -> None:
        if not self.bound.done():
            self.bound.set_result(False)
