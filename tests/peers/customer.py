"""Sends a text in parts with smpplib, and prints its ids and receipts as JSON.

usage: customer.py PORT SYSTEM_ID PASSWORD DESTINATION TEXT
"""

import json
import sys

from smpplib import consts, gsm
from smpplib.client import Client
from smpplib.command import DeliverSM, SubmitSMResp


def main(port: str, system_id: str, password: str, destination: str, text: str) -> None:
    ids: list[str] = []
    receipts: dict[str, dict[str, object]] = {}

    def on_response(pdu: SubmitSMResp) -> None:
        ids.append(pdu.message_id.decode())

    def on_receipt(pdu: DeliverSM) -> None:
        receipts[pdu.receipted_message_id.decode()] = {
            "state": pdu.message_state,
            "text": pdu.short_message.decode(),
        }

    parts, data_coding, esm_class = gsm.make_parts(text)
    with Client("127.0.0.1", port, timeout=80, allow_unknown_opt_params=False) as client:
        client.set_message_sent_handler(on_response)
        client.set_message_received_handler(on_receipt)
        client.connect()
        client.bind_transceiver(system_id=system_id, password=password)
        for part in parts:
            client.send_message(
                source_addr_ton=consts.SMPP_TON_ALNUM,
                source_addr="Python",
                dest_addr_ton=consts.SMPP_TON_INTL,
                destination_addr=destination,
                short_message=part,
                data_coding=data_coding,
                esm_class=esm_class,
                registered_delivery=True,
            )
        while len(receipts) < len(parts):
            client.read_once(auto_send_enquire_link=False)
    print(json.dumps({"ids": ids, "receipts": receipts}))


if __name__ == "__main__":
    main(*sys.argv[1:])
