"""Results that are kept beside the Mesa that gave them, so that the same bytes are measured only once."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Record = dict[str, Any]


def _read(store: Path) -> dict[str, Record]:
    known = {}
    for line in store.read_text().splitlines() if store.exists() else ():
        try:
            record = json.loads(line)
            known[record["key"]] = record
        except (ValueError, LookupError):
            continue  # An interrupted write. Its case is measured again.
    return known


def recall(
    store: Path,
    cases: Sequence[tuple[str, T]],
    measure: Callable[[list[T]], Iterable[Record]],
    lasting: Callable[[Record], bool],
) -> list[Record]:
    """The record of each (key, case). Those not in `store` are measured, and added to it if they are `lasting`."""
    known = _read(store)
    if fresh := {key: case for key, case in cases if key not in known}:
        for key, record in zip(fresh, measure(list(fresh.values())), strict=True):
            known[key] = record | {"key": key}
            if lasting(record):
                # One write for each line, so that runs side by side do not mix theirs.
                with open(store, "ab", buffering=0) as file:
                    file.write(json.dumps(known[key]).encode() + b"\n")
    return [known[key] for key, _ in cases]
