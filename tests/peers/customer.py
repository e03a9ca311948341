"""A customer on smpplib. tests/gateway/interop describes the lines that it reads and prints.

usage: customer.py customer PORT
"""

import sys
from collections import deque

from smpplib import consts, gsm, smpp
from smpplib.client import Client
from smpplib.command import Command

client = Client("127.0.0.1", sys.argv[2], timeout=80, allow_unknown_opt_params=False)
deliveries: deque[Command] = deque()


def read() -> Command:
    pdu = client.read_pdu()
    if pdu.command == "deliver_sm":
        deliveries.append(pdu)
        response = smpp.make_pdu("deliver_sm_resp", client=client)
        response.sequence = pdu.sequence
        client.send_pdu(response)
    return pdu


def ask(command: str, **fields: object) -> Command:
    client.send_pdu(smpp.make_pdu(command, client=client, **fields))
    while (pdu := read()).command != f"{command}_resp":
        pass
    return pdu


def send(command: str, field: str, to: str, text: str, **fields: object) -> list[object]:
    parts, data_coding, esm_class = gsm.make_parts(text)
    ids = []
    for part in parts:
        response = ask(
            command,
            source_addr_ton=consts.SMPP_TON_ALNUM,
            source_addr="Acme",
            dest_addr_ton=consts.SMPP_TON_INTL,
            destination_addr=to,
            data_coding=data_coding,
            esm_class=esm_class,
            registered_delivery=True,
            **{field: part},
            **fields,
        )
        if response.status:
            return [response.status]
        ids.append(response.message_id.decode())
    return [0, *ids]


def describe(pdu: Command) -> list[object]:
    if pdu.receipted_message_id:
        return ["receipt", pdu.receipted_message_id.decode(), pdu.message_state]
    (total, index), body = pdu.short_message[4:6], pdu.short_message[6:]
    if pdu.data_coding == consts.SMPP_ENCODING_ISO10646:
        return ["part", index, total, body.decode("utf-16-be")]
    # The library's table has the extension in its upper half.
    septets = iter(body)
    places = (next(septets) + 0x80 if septet == 0x1B else septet for septet in septets)
    return ["part", index, total, "".join(gsm.GSM_CHARACTER_TABLE[place] for place in places)]


def obey(words: list[str]) -> list[object]:
    match words:
        case ["bind", password, version]:
            client.disconnect()
            client.connect()
            login = {"system_id": "acme", "password": password, "interface_version": int(version)}
            return [ask("bind_transceiver", **login).status]
        case ["submit", to, text]:
            return send("submit_sm", "short_message", to, text)
        case ["schedule", to, text]:
            in_an_hour = "000000010000000R"
            return send("submit_sm", "short_message", to, text, schedule_delivery_time=in_an_hour)
        case ["data", to, text]:
            return send("data_sm", "message_payload", to, text)
        case ["query", message_id]:
            pdu = ask("query_sm", message_id=message_id)
            return [pdu.status] if pdu.status else [0, pdu.message_state]
        case ["receive"]:
            while not deliveries:
                read()
            return describe(deliveries.popleft())
        case ["unbind"]:
            return [ask("unbind").status]
    raise ValueError(words)


for line in sys.stdin:
    print(*obey(line.rstrip("\n").split("\t")), sep="\t", flush=True)
