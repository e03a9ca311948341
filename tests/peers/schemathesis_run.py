"""Runs schemathesis against the API at HOST:PORT with a token, for about 20 seconds."""

import os
import sys
from pathlib import Path

import schemathesis
from schemathesis.cli import schemathesis as main

address, token = sys.argv[1:]
os.environ["NO_PROXY"] = "*"

# A schema cannot say which numbers have a route or which times are too far ahead, and a batch
# that is too long gets 413.
Path("schemathesis.toml").write_text("""
[checks]
positive_data_acceptance.expected-statuses = ["2xx", "404", "409", "422"]
negative_data_rejection.expected-statuses = ["400", "401", "404", "413", "415", "422"]
""")


@schemathesis.hook
def before_call(_context: object, case: schemathesis.Case, _kwargs: object) -> None:
    """A cancel or an expiry makes a receipt, and no made-up URL may be dialled for it."""

    def confine(value: object) -> None:
        if isinstance(value, dict):
            url = value.get("receipt_url")
            if isinstance(url, str) and "http" in url.lower() and ":" in url:
                # It stays as it was made up, but as a query to the node's own port.
                value["receipt_url"] = f"http://{address}/?{url}"
            value = list(value.values())
        if isinstance(value, list):
            for item in value:
                confine(item)

    confine(case.body)


main(
    [
        "run",
        f"http://{address}/v1/openapi.json",
        f"--header=Authorization: Bearer {token}",
        "--checks=all",
        "--max-examples=25",
        "--seed=1",
        "--no-color",
    ]
)
