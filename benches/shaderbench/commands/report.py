"""Measure a build of eggshade, and write the tables, versions and chart of docs/performance.md.

The numbers gather in performance.json beside the page, which is written again after every measure.
What the same binary already has a figure for is not measured again, so a run can be split or resumed.
"""

import argparse
import tempfile
from pathlib import Path

from ..measures import Bench
from ..process import REPOSITORY, BenchError
from ..report import chart, page, results
from ..report.gather import Request, gather
from ..report.plan import CONFIGURATIONS, ORDER
from . import selection

PAGE = REPOSITORY / "docs/performance.md"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", action="append", choices=CONFIGURATIONS, help="only this one; may be repeated")
    parser.add_argument(
        "--measure",
        action="append",
        choices=ORDER,
        metavar="NAME",
        help=f"only this one of {', '.join(ORDER)}; may be repeated",
    )
    selection.add_options(parser)
    work = parser.add_mutually_exclusive_group()
    work.add_argument("--again", action="store_true", help="measure even what this binary already has a figure for")
    work.add_argument("--write-only", action="store_true", help="measure nothing; write the page from the numbers")
    parser.add_argument("--into", type=Path, default=PAGE.parent, metavar="FOLDER", help="write here (default: docs)")
    return parser


def _selection(options: argparse.Namespace) -> str:
    words = [f"--suite {suite}" for suite in sorted(options.suite or ())]
    words += [f"--sample {options.sample}"] if options.sample else []
    words += [f"--corpus {options.corpus.resolve().name}"] if options.corpus else []
    return " ".join(words)


def _write(measured: results.Results, folder: Path) -> None:
    results.replace_file(folder / PAGE.name, page.splice(PAGE.read_text(encoding="utf-8"), measured))
    if measured.drivers():
        results.replace_file(folder / page.CHART, chart.render(measured))


def main() -> int:
    options = _parser().parse_args()
    options.into.mkdir(parents=True, exist_ok=True)
    store = options.into / "performance.json"
    measured = results.load(store)
    if not options.write_only:
        request = Request(
            options.config or list(CONFIGURATIONS),
            options.measure or ORDER,
            options.driver or (),
            _selection(options),
            options.again,
        )
        with tempfile.TemporaryDirectory(prefix="report-") as scratch:
            bench = Bench(
                selection.tool(options),
                selection.shaders(options),
                Path(scratch),
                sample=options.sample,
                jobs=options.jobs,
            )
            for _ in gather(bench, request, measured):
                results.save(measured, store)
                _write(measured, options.into)
    if not measured.entries:
        raise BenchError(f"{store}: nothing has been measured")
    _write(measured, options.into)
    print(f"\nwrote {options.into / PAGE.name}")
    return int(any(entry.faults for entries in measured.entries.values() for entry in entries.values()))
