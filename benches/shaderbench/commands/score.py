"""Measure a build of eggshade. The last line is the figure; the exit status is 1 on any fault or missed bound."""

import argparse
import math
import shlex
import shutil
import tempfile
from pathlib import Path

from ..measures import MEASURES, Bench
from ..measures.bench import HEADLINE_DRIVERS, TRAPS
from . import selection


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="measures:\n" + "\n".join(f"  {name:9}{measure.__doc__}" for name, measure in MEASURES.items()),
    )
    parser.add_argument("measure", choices=MEASURES, metavar="MEASURE")
    selection.add_options(parser)
    parser.add_argument("--flags", default="", help="further flags for `opt`, as in --flags='--float strict'")
    outputs = parser.add_mutually_exclusive_group()
    outputs.add_argument("--matched", action="store_true", help="drivers: optimize with each driver's own --target")
    outputs.add_argument("--peer", action="store_true", help="drivers: compile the output of `spirv-opt -O`, not ours")
    parser.add_argument(
        "--each-at-most",
        type=float,
        metavar="X",
        help="drivers: bound every driver's figure, and its cycles, registers, spills and modules hurt",
    )
    parser.add_argument("--traps", type=Path, default=TRAPS, metavar="FOLDER", help="traps: another folder of them")
    parser.add_argument("--at-most", type=float, default=math.inf, metavar="X")
    parser.add_argument("--at-least", type=float, default=-math.inf, metavar="X")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the inputs and outputs to this folder")
    return parser


def main() -> int:
    options = _parser().parse_args()
    with tempfile.TemporaryDirectory(prefix="score-") as scratch:
        bench = Bench(
            tool=selection.tool(options),
            shaders=selection.shaders(options) if options.measure not in ("traps", "scale", "large") else [],
            scratch=Path(scratch),
            flags=shlex.split(options.flags),
            sample=options.sample,
            jobs=options.jobs,
            traps=options.traps,
            drivers=options.driver or HEADLINE_DRIVERS,
            matched=options.matched,
            use_peer=options.peer,
            each_at_most=options.each_at_most,
        )
        try:
            result = MEASURES[options.measure](bench)
        finally:
            if options.keep:
                shutil.copytree(scratch, options.keep, dirs_exist_ok=True)
    result.show()
    return int(bool(result.faults) or not options.at_least <= result.figure <= options.at_most)
