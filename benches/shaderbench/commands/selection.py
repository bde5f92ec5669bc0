"""The options that say which build is measured, and on which modules."""

import argparse
from pathlib import Path

from .. import corpus
from ..gpu.drivers import DRIVERS
from ..process import CORES, REPOSITORY, BenchError


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_tool(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tool",
        type=Path,
        default=REPOSITORY / "target/release/eggshade",
        help="the binary (default: target/release/eggshade)",
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    add_tool(parser)
    parser.add_argument("--corpus", type=Path, help="a folder with an index.tsv (default: what build-corpus makes)")
    parser.add_argument("--suite", action="append", help="only this suite; may be repeated")
    parser.add_argument("--sample", type=positive, metavar="N", help="only so many modules, the same ones each time")
    parser.add_argument(
        "--driver", action="append", choices=DRIVERS, metavar="NAME", help="only this driver; may be repeated"
    )
    parser.add_argument("-j", "--jobs", type=positive, default=CORES, metavar="N", help="default: one for each core")


def tool(options: argparse.Namespace) -> Path:
    if not options.tool.is_file():
        raise BenchError(f"there is no {options.tool}: run `cargo build --release`")
    return Path(options.tool.resolve())


def shaders(options: argparse.Namespace) -> list[corpus.Shader]:
    listed = corpus.read_index(options.corpus or corpus.build(options.suite or ()))
    return [shader for shader in listed if not options.suite or shader.suite in options.suite]
