"""A large rate sheet, applied while traffic flows."""

import asyncio
import json
import subprocess
import time
import zipfile
from pathlib import Path
from subprocess import DEVNULL, PIPE

from lab import Lab
from node import Node, free_port

TITLES = ("Prefix", "Country", "Price", "Currency")
FIRST_PREFIX = 447_700_000_000
SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
LINKS = "http://schemas.openxmlformats.org/package/2006/relationships"
# The load outlasts each import by far, or the figure does not count.
LOAD_SECONDS = 12
WARM_UP_SECONDS = 2


def price(row: int, edition: int) -> str:
    """Every price changes from one edition to the next."""
    return f"0.0{30_001 + (row * 7919 % 2000) * 10 + edition * 100}"


def write_csv(path: Path, rows: int, edition: int) -> None:
    lines = (f"{FIRST_PREFIX + n},United Kingdom,{price(n, edition)},EUR\n" for n in range(rows))
    path.write_text(f"{','.join(TITLES)}\n4477,United Kingdom,0.03,EUR\n{''.join(lines)}")


def write_xlsx(path: Path, rows: int, edition: int) -> None:
    """With shared strings and number cells, as a spreadsheet saves it."""

    def row(number: int, cells: tuple[object, ...], are_text: str) -> str:
        kinds = (' t="s"' if it == "t" else "" for it in are_text)
        xml = (f'<c r="{c}{number}"{t}><v>{v}</v></c>' for c, t, v in zip("ABCD", kinds, cells))
        return f'<row r="{number}">{"".join(xml)}</row>'

    def link(kind: str, target: str) -> str:
        one = f'<Relationship Id="r1" Type="{KINDS}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="{LINKS}">{one}</Relationships>'

    data = row(1, (0, 1, 2, 3), "tttt") + row(2, (4477, 4, 0.03, 5), "ntnt")
    prices = ((FIRST_PREFIX + n, 4, price(n, edition), 5) for n in range(rows))
    data += "".join(row(number, cells, "ntnt") for number, cells in enumerate(prices, 3))
    data = f"<sheetData>{data}</sheetData>"
    strings = "".join(f"<si><t>{it}</t></si>" for it in (*TITLES, "United Kingdom", "EUR"))
    sheets = '<sheets><sheet name="Rates" sheetId="1" r:id="r1"/></sheets>'
    parts = {
        "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/sheet1.xml"),
        "xl/workbook.xml": f'<workbook xmlns="{SHEETS}" xmlns:r="{KINDS}">{sheets}</workbook>',
        "xl/sharedStrings.xml": f'<sst xmlns="{SHEETS}">{strings}</sst>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{SHEETS}">{data}</worksheet>',
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)


def command(node: Node, *arguments: str) -> str:
    return subprocess.check_output([node.binary, *arguments], cwd=node.folder, text=True)


def background(node: Node, line: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen([node.binary, *line.split()], stdout=PIPE, stderr=DEVNULL)


async def rates(lab: Lab) -> None:
    """From the start of `rates import` until it returns, by when the new prices are in force."""
    rows = lab.options.rows
    for engine in [lab.options.engine] if lab.options.engine else ["embedded", "kafka"]:
        port = free_port()
        node = await lab.node(lab.config(engine, port, link="binds = 2\nwindow = 256"))
        write_csv(node.folder / "first.csv", rows, 0)
        command(node, "rates", "import", "--supplier", "s0", "first.csv")
        for edition, (name, write) in enumerate([("a.csv", write_csv), ("b.xlsx", write_xlsx)], 1):
            write(node.folder / name, rows, edition)
            load = f"bench --gateway 127.0.0.1:{node.smpp} --system-id c0 --password pw --json"
            load += f" --listen 127.0.0.1:{port} --prefix 4477 --duration {LOAD_SECONDS}s"
            bench = background(node, load)
            lab.cleanup.callback(bench.kill)
            await traffic(node)
            await asyncio.sleep(WARM_UP_SECONDS)

            started = time.monotonic()
            command(node, "rates", "import", "--supplier", "s0", name)
            seconds, is_loaded = time.monotonic() - started, bench.poll() is None
            last = str(FIRST_PREFIX + rows - 1)
            route = json.loads(command(node, "route", "explain", "--to", last, "--json"))
            report = json.loads(bench.communicate()[0])
            if route["suppliers"][0]["cost"] != price(rows - 1, edition):
                raise SystemExit(f"the last row's price is not in force: {route}")
            if bench.returncode or not is_loaded:
                raise SystemExit(f"the load failed or ended too soon: {report}")
            print(
                f"{engine}, {name} ({(node.folder / name).stat().st_size >> 20} MiB, {rows} rows):",
                f"{seconds:.2f} s, beside {report['parts_per_second']:.0f} parts/s with the slowest",
                f"answer in {report['submit_to_ack']['max_ms']:.0f} ms;",
                f"peak {node.figure('VmHWM') // 1024} MiB",
            )
        await node.end()


async def traffic(node: Node) -> None:
    """Waits until the load has bound, and the link is up."""
    for _ in range(600):
        status = json.loads(command(node, "status", "--json"))
        if all(any(it["binds"] for it in status[side]) for side in ("links", "customers")):
            return
        await asyncio.sleep(0.1)
    raise SystemExit("gave up waiting for the load")
