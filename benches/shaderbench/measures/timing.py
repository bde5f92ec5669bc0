"""How long the optimizer takes: beside its peer, on two threads, and as its input grows."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..process import BenchError, output, run
from .bench import Bench, Result
from .shapes import SHAPES, Shape

MAX_MEBIBYTES = 300


class Usage(NamedTuple):
    seconds: float
    mebibytes: float  # At the peak. It is never less than this script's own, which a child starts with.


def timed(command: Sequence[object]) -> Usage:
    """What a whole process takes."""
    words, start = [str(word) for word in command], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise BenchError(f"exit {child.returncode}: {' '.join(words)}")
    return Usage(time.perf_counter() - start, usage.ru_maxrss / 1024)


def race(first: Sequence[object], second: Sequence[object], rounds: int) -> tuple[Usage, Usage]:
    """The quickest run of each command. They take turns, so that a passing load falls on both."""
    runs = [(timed(first), timed(second)) for _ in range(rounds)]
    return min(pair[0] for pair in runs), min(pair[1] for pair in runs)


def speed(bench: Bench) -> Result:
    """One process a module, one thread, turn about, best of two. Figure: total time of `spirv-opt -O` over ours."""
    target = bench.scratch / "timed.spv"
    ours, peer = {}, {}
    for shader in bench.pick(lambda shader: shader.benchmark):
        own_run, peer_run = race(
            bench.command(shader.path, target, "-j", 1),
            bench.peer_command(shader.path, target.with_name("peer.spv")),
            2,
        )
        ours[shader], peer[shader] = own_run.seconds, peer_run.seconds
    suites = {}
    for suite in dict.fromkeys(shader.suite for shader in ours):
        own, other = (sum(side[shader] for shader in side if shader.suite == suite) for side in (ours, peer))
        suites[suite] = other / own
        print(f"{suite:14}ours {own:7.2f} s   spirv-opt {other:7.2f} s   {other / own:5.2f}x")
    own, other = sum(ours.values()), sum(peer.values())
    details = {
        "seconds": own,
        "peer_seconds": other,
        "median_seconds": statistics.median(ours.values()),
        "suites": suites,
    }
    return Result("times as fast as spirv-opt -O", other / own, len(ours), details=details)


def threads(bench: Bench) -> Result:
    """One process for the whole folder, turn about, best of three. Figure: its time on one thread over that on two."""
    shaders = bench.pick(lambda shader: shader.benchmark)
    command = bench.command(bench.stage(shaders, "threads-in"), bench.scratch / "threads")
    one, two = (usage.seconds for usage in race([*command, "-j", 1], [*command, "-j", 2], 3))
    print(f"one thread {one:.2f} s   two threads {two:.2f} s")
    return Result("times as fast on two threads", one / two, len(shaders), details={"one": one, "two": two})


def _generate(bench: Bench, shape: Shape, count: int) -> Path:
    source, binary = bench.scratch / "scale.comp", bench.scratch / f"scale-{count}.spv"
    source.write_text(shape.source(count))
    output(bench.khronos / "glslang", "-V", *shape.compiler_flags, source, "-o", binary)
    return binary


def _length(path: Path) -> int:
    """The bytes of a module, or the lines of a listing, whose bytes also grow with the digits of its registers."""
    return len(path.read_text().splitlines()) if path.suffix == ".lir" else path.stat().st_size


def _both_sizes(bench: Bench, shape: Shape, faults: list[str]) -> list[tuple[Usage, float]]:
    """For the small and the large shader, what optimizing it takes, and the output's length over its own."""
    counts = (shape.size // 10, shape.size)
    binaries = [_generate(bench, shape, count) for count in counts]
    targets = [binary.with_suffix(".out.lir" if shape.gpu else ".out.spv") for binary in binaries]
    pairs = list(zip(binaries, targets, strict=True))
    flags = ["-j", "1", *(["--target", shape.gpu] if shape.gpu else [])]
    usages = race(bench.command(*pairs[0], *flags), bench.command(*pairs[1], *flags), 7)
    for count, (binary, target) in zip(counts, pairs, strict=True):
        if target.stat().st_size == binary.stat().st_size:
            faults.append(f"{shape.name}: the shader of size {count} came back unchanged")
    # The validator itself is too slow for the larger one.
    if not shape.gpu and run(bench.khronos / "spirv-val", targets[0]).returncode:
        faults.append(f"{shape.name}: invalid output")
    shares = [_length(target) / _length(binary) for binary, target in pairs]
    return list(zip(usages, shares, strict=True))


def scale(bench: Bench) -> Result:
    """Generated shaders at two sizes, ten times apart. Figure: the worst growth in time or memory (linear is 10)."""
    worst, peak = 0.0, 0.0
    faults: list[str] = []
    for shape in SHAPES:
        (small, small_share), (large, large_share) = _both_sizes(bench, shape, faults)
        print(
            f"{shape.name:24}{small.seconds:7.3f} s -> {large.seconds:7.3f} s ({large.seconds / small.seconds:5.1f}x)"
            f"   {small.mebibytes:5.0f} -> {large.mebibytes:5.0f} MiB",
            flush=True,
        )
        if large.mebibytes > MAX_MEBIBYTES:
            faults.append(f"{shape.name}: {large.mebibytes:.0f} MiB, over {MAX_MEBIBYTES}")
        if large_share > 1.15 * small_share:
            faults.append(
                f"{shape.name}: the output is {small_share:.2f} of the small input, {large_share:.2f} of the large one"
            )
        worst = max(worst, large.seconds / small.seconds, large.mebibytes / small.mebibytes)
        peak = max(peak, large.mebibytes)
    return Result("worst growth at ten times the size", worst, len(SHAPES), faults, {"mebibytes": peak})
