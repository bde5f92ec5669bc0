"""Build the corpus, or what it lacks, and print its folder."""

import argparse

from .. import corpus


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="build only these (default: all)")
    parser.add_argument("--again", action="store_true", help="build them even if they are in the cache")
    parser.add_argument(
        "--tools", action="store_true", help="only install glslang and SPIRV-Tools, and print their folder"
    )
    options = parser.parse_args()
    print(corpus.khronos() if options.tools else corpus.build(options.suites, options.again))
    return 0
