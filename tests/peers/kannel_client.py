"""Sends a text through RapidSMS's Kannel backend, and prints the reports that its view stores.

usage: kannel_client.py GATEWAY USERNAME PASSWORD TEXT DESTINATION...
"""

import json
import sys
from wsgiref.simple_server import make_server

import django
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.urls import URLPattern, path

urlpatterns: list[URLPattern] = []


def main(gateway: str, username: str, password: str, text: str, *destinations: str) -> None:
    apps = ["django.contrib.contenttypes", "rapidsms", "rapidsms.backends.kannel"]
    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        INSTALLED_APPS=apps,
        ROOT_URLCONF=__name__,
        SECRET_KEY="unused",
        USE_TZ=False,
    )
    django.setup()
    call_command("migrate", verbosity=0)
    # These need the settings.
    from rapidsms.backends.kannel import KannelBackend, models, views

    urlpatterns.append(
        path("report/", views.DeliveryReportView.as_view(), name="kannel-delivery-report")
    )
    with make_server("127.0.0.1", 0, get_wsgi_application()) as server:
        backend = KannelBackend(
            None,
            "kannel",
            sendsms_url=f"http://{gateway}/cgi-bin/sendsms",
            sendsms_params={
                "smsc": "modem",
                "from": "RapidSMS",
                "username": username,
                "password": password,
            },
            coding=2,
            charset="UTF-16BE",
            delivery_report_url=f"http://127.0.0.1:{server.server_port}",
        )
        backend.send("order-7", text, destinations)
        server.timeout = 40
        for _ in range(2 * len(destinations)):
            server.handle_request()
    reports = models.DeliveryReport.objects.values_list("message_id", "identity", "status")
    print(json.dumps(sorted(reports)))


if __name__ == "__main__":
    main(*sys.argv[1:])
