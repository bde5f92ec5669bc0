"""The measured numbers, kept in a JSON file so that they can be gathered over several runs."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..gpu.drivers import DRIVERS
from ..measures.machine_code import Comparison
from ..process import BenchError


@dataclass(frozen=True)
class Entry:
    """One measure, or one driver, in one configuration."""

    build: str  # The optimizer that was measured.
    selection: str  # The options that chose the modules; empty for the whole corpus.
    figure: float
    cases: int
    faults: list[str]
    details: dict[str, Any]


@dataclass
class Results:
    versions: dict[str, str] = field(default_factory=dict)
    entries: dict[str, dict[str, Entry]] = field(default_factory=dict)  # By configuration, then measure or driver.

    def get(self, configuration: str, name: str) -> Entry | None:
        return self.entries.get(configuration, {}).get(name)

    def put(self, configuration: str, name: str, entry: Entry) -> None:
        self.entries.setdefault(configuration, {})[name] = entry

    def comparisons(self, configuration: str) -> dict[str, Comparison]:
        return {name: Comparison(**entry.details) for name in DRIVERS if (entry := self.get(configuration, name))}

    def drivers(self) -> list[str]:
        """Those that any configuration was measured on."""
        return [name for name in DRIVERS if any(name in entries for entries in self.entries.values())]


def replace_file(path: Path, text: str) -> None:
    """Writes the file whole or not at all."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def _rounded(value: object) -> object:
    """JSON has no NaN, so a figure that is lacking is stored as null."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 6)
    return value


def save(results: Results, path: Path) -> None:
    replace_file(path, json.dumps(_rounded(asdict(results)), indent=1) + "\n")


def load(path: Path) -> Results:
    if not path.exists():
        return Results()
    try:
        stored = json.loads(
            path.read_text(encoding="utf-8"),
            object_hook=lambda table: {key: math.nan if item is None else item for key, item in table.items()},
        )
        results = Results(stored["versions"])
        for configuration, entries in stored["entries"].items():
            for name, entry in entries.items():
                results.put(configuration, name, Entry(**entry))
    except (ValueError, LookupError, TypeError) as error:
        raise BenchError(f"{path}: not a file of results ({error!r}); delete it to measure afresh") from None
    return results
