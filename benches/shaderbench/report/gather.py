"""Runs the measures that the results lack."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..measures import MEASURES, Bench
from ..measures.machine_code import Comparison
from . import versions
from .plan import CONFIGURATIONS, ORDER
from .results import Entry, Results


@dataclass(frozen=True)
class Request:
    configurations: Sequence[str]
    measures: Sequence[str]
    drivers: Sequence[str]  # Empty for each configuration's own.
    selection: str
    again: bool  # Measure even what this build already has a figure for.


def _measure(bench: Bench, measure: str, build: str, selection: str) -> dict[str, Entry]:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as scratch:
        result = MEASURES[measure](replace(bench, scratch=Path(scratch)))
    result.show()
    if measure != "drivers":
        return {measure: Entry(build, selection, result.figure, result.cases, result.faults, result.details)}
    return {
        driver: Entry(
            build, selection, details["instructions"], result.cases, Comparison(**details).faults(None), details
        )
        for driver, details in result.details.items()
    }


def gather(bench: Bench, request: Request, results: Results) -> Iterator[None]:
    """Adds to `results`, and yields after each measure so that the caller can save them."""
    ours, peer = versions.of_tool(bench.tool), versions.of_peer()

    def lacking(configuration: str, names: Sequence[str], build: str) -> list[str]:
        entries = {name: results.get(configuration, name) for name in names}
        return [
            name
            for name, entry in entries.items()
            if request.again or not entry or (entry.build, entry.selection) != (build, request.selection)
        ]

    for measure in (measure for measure in ORDER if measure in request.measures):
        for name in request.configurations:
            plan = CONFIGURATIONS[name]
            build = peer if plan.peer else ours
            wanted = lacking(name, (request.drivers or plan.drivers) if measure == "drivers" else [measure], build)
            if measure not in plan.measures or not wanted:
                continue
            print(f"\n== {measure}, {name}", flush=True)
            configured = replace(
                bench,
                flags=plan.flags,
                matched=plan.matched,
                use_peer=plan.peer,
                drivers=wanted if measure == "drivers" else plan.drivers,
            )
            for key, entry in _measure(configured, measure, build, request.selection).items():
                results.put(name, key, entry)
            results.versions = versions.of_machine()
            yield
