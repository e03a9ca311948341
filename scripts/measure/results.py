"""Prints figures as tables, and keeps them as JSON."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Results:
    """Each figure replaces its own entry in the file, so they can be taken one at a time."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.figures: dict[str, Row] = json.loads(path.read_text()) if path and path.exists() else {}
        self.figure: Row = {}

    def begin(self, name: str, conditions: Row) -> None:
        self.name, self.figure = name, {"conditions": conditions}

    def keep(self, key: str, rows: Sequence[object]) -> None:
        self.figure.setdefault(key, []).extend(rows)
        self.figures[self.name] = self.figure
        if self.path:
            self.path.write_text(json.dumps(self.figures, indent=1) + "\n")

    def show(self, key: str, title: str, rows: Sequence[Row]) -> None:
        self.keep(key, rows)
        if rows:
            print(f"\n{title}\n\n{table(rows)}\n", flush=True)


def median(rows: Sequence[Row]) -> Row:
    """Of each number by itself. Anything else is listed in all the forms that it took."""
    merged: Row = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row[key] for row in rows if row.get(key) is not None]
        if not values:
            merged[key] = None
        elif isinstance(values[0], dict):
            merged[key] = median(values)
        elif isinstance(values[0], str):
            merged[key] = "; ".join(dict.fromkeys(filter(None, values)))
        else:
            merged[key] = statistics.median(values)
    return merged


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value or "")


def table(rows: Sequence[Row]) -> str:
    """In Markdown, without nested values and empty columns."""
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        if any(map(cell, values)) and not any(isinstance(it, dict | list) for it in values):
            cells = [key.replace("_", " "), *map(cell, values)]
            width = max(map(len, cells))
            align = str.ljust if any(isinstance(it, str) for it in values) else str.rjust
            columns.append([align(it, width) for it in (cells[0], "-" * width, *cells[1:])])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns))
