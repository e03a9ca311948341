"""Sends through Jasmin's own REST service, which is a client of /send, and prints its answers.

usage: jasmin_client.py GATEWAY USERNAME PASSWORD JSON
"""

import base64
import json
import os
import sys

from falcon.testing import StartResponseMock, create_environ


def main(gateway: str, username: str, password: str, message: str) -> None:
    host, port = gateway.split(":")
    os.environ.update(
        REST_API_CONFIG=os.devnull,
        REST_API_HTTP_API_HOST=host,
        REST_API_HTTP_API_PORT=port,
        REST_API_LOG_FILE="stdout",
        REST_API_LOG_LEVEL="CRITICAL",
    )
    # It reads its settings as it is imported.
    from jasmin.protocols.rest import api

    login = base64.b64encode(f"{username}:{password}".encode()).decode()
    headers = {"Authorization": f"Basic {login}"}
    requests = [
        create_environ("/ping"),
        create_environ("/secure/send", method="POST", headers=headers, body=message),
    ]
    answers = [b"".join(api(request, StartResponseMock())) for request in requests]
    print(json.dumps([json.loads(answer) for answer in answers]))


if __name__ == "__main__":
    main(*sys.argv[1:])
