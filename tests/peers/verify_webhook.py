"""Verifies a webhook with the Standard Webhooks library, and prints its type or `refused`."""

import json
import sys

from standardwebhooks import Webhook, WebhookVerificationError

secret, headers, body = sys.argv[1:]
try:
    print(Webhook(secret).verify(body, json.loads(headers))["type"])
except WebhookVerificationError:
    print("refused")
