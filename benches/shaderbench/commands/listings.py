"""Measure the linear IR of each GPU on the benchmark modules. Each measure prints a Markdown table."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from .. import corpus
from ..cache import scratch
from ..measures import listings
from ..measures.machine_code import TARGET_OF
from ..process import BenchError
from . import selection


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="measures:\n" + "\n".join(f"  {name:9}{each.run.__doc__}" for name, each in listings.MEASURES.items()),
    )
    parser.add_argument("measure", choices=listings.MEASURES)
    parser.add_argument("--cases", type=selection.positive, default=8, help="inputs for each check (default: 8)")
    selection.add_options(parser)
    options = parser.parse_args()
    measure, tool = listings.MEASURES[options.measure], selection.tool(options)
    drivers = options.driver or sorted(TARGET_OF, key=lambda driver: listings.ORDER.index(TARGET_OF[driver]))
    if lacking := [driver for driver in drivers if driver not in TARGET_OF]:
        raise BenchError(f"no target matches {', '.join(lacking)}; these have one: {', '.join(TARGET_OF)}")
    wanted = [shader for shader in selection.shaders(options) if shader.benchmark and shader.stage in measure.stages]
    shaders = corpus.pick(wanted, options.sample)
    with scratch() as folder, ThreadPoolExecutor(options.jobs) as pool:
        gpus = [listings.Gpu(tool, driver, shaders, folder, options.cases) for driver in drivers]
        rows = list(pool.map(measure.run, gpus))
    for cells in [measure.heading, ["---"] * len(measure.heading), *(row.cells for row in rows)]:
        print(f"| {' | '.join(cells)} |")
    for row in rows:
        print("".join(f"note: {note}\n" for note in row.notes), end="")
        print("".join(f"fault: {fault}\n" for fault in row.faults), end="")
    return int(any(row.faults for row in rows))
