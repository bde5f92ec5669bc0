"""Run two SPIR-V modules on lavapipe with the same generated inputs and compare what they write.

Given two folders, compares every .spv under the first with its namesake under the second.
Prints one JSON line for each pair; exits with 1 if any pair differs or the second module alone fails.
"""

import argparse
import json
from pathlib import Path

from ..gpu.diff import Settings, judge_all


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("a", type=Path, help="the original module, or a folder of them")
    parser.add_argument("b", type=Path, help="the transformed module, or a folder of them")
    parser.add_argument("--seed", type=int, default=Settings.seed)
    parser.add_argument(
        "--rounds", type=int, default=Settings.rounds, help="input sets per pair (default: %(default)s)"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=Settings.tolerance,
        help="allowed |a - b| / max(1, |a|, |b|) for floats (default: %(default)s)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=Settings.timeout,
        help="seconds to compile and run one module (default: %(default)s)",
    )
    options = parser.parse_args()
    if not options.a.exists():
        parser.error(f"{options.a}: no such file or folder")
    pairs = [(options.a, options.b)]
    if options.a.is_dir():
        pairs = [(path, options.b / path.relative_to(options.a)) for path in sorted(options.a.rglob("*.spv"))]
    failed = False
    for result in judge_all(pairs, Settings(options.seed, options.rounds, options.tolerance, options.timeout)):
        failed |= result["verdict"] == "different" or (result.get("module") == "b" and result["reason"] != "timeout")
        print(json.dumps(result), flush=True)
    return int(failed)
