"""Prints delivery rates by customer and supplier, from SMSluice's events topic.

docs/events.md says how to run it.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

import events_pb2 as events
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from google.protobuf.message import DecodeError


def records(brokers: str, topic: str) -> Iterator[bytes]:
    """What the topic holds, up to the moment when each partition has been read to its end."""
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            # Otherwise a crash would show us events that were undone, and then again.
            "isolation.level": "read_committed",
            "group.id": "delivery-rates",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "enable.partition.eof": True,
        }
    )
    unread = set(consumer.list_topics(topic, timeout=10).topics[topic].partitions)
    if not unread:
        sys.exit(f"there is no topic {topic}")
    consumer.assign([TopicPartition(topic, it, OFFSET_BEGINNING) for it in unread])
    while unread:
        if (record := consumer.poll(30)) is None:
            sys.exit("the brokers have stopped answering")
        if (error := record.error()) is None:
            yield record.value() or b""
        elif error.code() == KafkaError._PARTITION_EOF:
            unread -= {record.partition()}
        else:
            raise KafkaException(error)
    consumer.close()


def parse(record: bytes) -> events.Event:
    if not record.startswith(b"{"):
        return events.Event.FromString(record)
    fields = json.loads(record)
    plain = ("message_id", "customer", "supplier", "parts")
    event = events.Event(**{name: fields.get(name) for name in plain})
    for name in ("kind", "direction", "state"):
        # "ended" is KIND_ENDED. A word that is newer than our schema counts as none.
        setattr(event, name, getattr(events, f"{name}_{fields.get(name)}".upper(), 0))
    return event


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    parser.add_argument("--topic", default="smsluice.events")
    options = parser.parse_args()

    parts: dict[str, int] = {}  # Of the messages in progress.
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for record in records(options.brokers, options.topic):
        try:
            event = parse(record)
        except (DecodeError, ValueError, TypeError):
            print("skipped a record that is no event", file=sys.stderr)
            continue
        if event.direction != events.DIRECTION_MT:
            continue
        # Each message has one of each, in this order, so nothing needs sorting or deduplicating.
        if event.kind == events.KIND_ACCEPTED:
            parts[event.message_id] = event.parts
        elif event.kind == events.KIND_ENDED:
            counts[event.customer, event.supplier or "-"].update(
                parts=parts.pop(event.message_id, 0),
                messages=1,
                delivered=int(event.state == events.STATE_DELIVERED),
            )

    row = "{:16} {:16} {:>10} {:>10} {:>10} {:>7}".format
    print(row("CUSTOMER", "SUPPLIER", "PARTS", "MESSAGES", "DELIVERED", "RATE"))
    for names, it in sorted(counts.items()):
        rate = f"{it['delivered'] / it['messages']:.1%}"
        print(row(*names, it["parts"], it["messages"], it["delivered"], rate))
    print(f"{len(parts)} in progress")


if __name__ == "__main__":
    main()
