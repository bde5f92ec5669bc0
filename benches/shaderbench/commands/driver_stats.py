"""Print what a real Mesa compiler makes of each SPIR-V module, one JSON line for each module and driver."""

import argparse
import json
from pathlib import Path

from ..gpu import statistics
from ..gpu.drivers import DRIVERS


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="drivers:\n" + "\n".join(f"  {name:15}{driver.description}" for name, driver in DRIVERS.items()),
    )
    parser.add_argument(
        "--driver",
        action="append",
        choices=[*DRIVERS, "all"],
        metavar="NAME",
        help="may be repeated, or 'all' (default: radv)",
    )
    parser.add_argument(
        "--timeout", type=float, default=statistics.TIMEOUT, help="seconds per module (default: %(default)s)"
    )
    parser.add_argument("--raw", action="store_true", help="add every statistic under the driver's own names")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.spv")
    options = parser.parse_args()
    names = options.driver or ["radv"]
    for name in DRIVERS if "all" in names else names:
        for figures in statistics.measure(name, options.files, options.timeout, options.raw):
            print(json.dumps(figures), flush=True)
    return 0
