"""`eggshade measure`, on lavapipe and on the compilers of the other measures."""

from collections import Counter
from pathlib import Path
from typing import Any

from ..corpus import Shader, pick
from ..gpu import statistics, toolchain
from ..gpu.drivers import DRIVERS, VulkanDriver
from ..process import json_lines, run
from .bench import Bench, Result, geomean

# How many modules each compiler gets.
COMPILED = 40
# The two pipelines differ in their unused bindings, which moves a few instructions.
TOLERANCE = 0.02


def _measure(bench: Bench, driver: VulkanDriver | None, *folders: Path) -> list[dict[str, Any]]:
    """Without a driver, on lavapipe."""
    toolchain.ensure_mesa()
    command = toolchain.launch_command(bench.tool, driver.preload() if driver else None)
    environment = {"VK_DRIVER_FILES": str(toolchain.manifest(driver.icd if driver else "lvp"))}
    environment |= driver.environment if driver else {}
    return json_lines(run(*command, "measure", *folders, "--json", "--timeout", 20, environment=environment).stdout)


def _disagreements(bench: Bench, name: str, driver: VulkanDriver, shaders: list[Shader]) -> list[str]:
    """Where its instruction counts are not those of the benchmarks' own worker."""
    rows = _measure(bench, driver, bench.stage(shaders, name))
    counts = {row["file"]: row["a"]["instructions"] for row in reversed(rows)}
    known = zip(shaders, statistics.remembered(name, [shader.path for shader in shaders]), strict=True)
    expected = {shader.name: figures["instructions"] for shader, figures in known if figures.get("instructions")}
    ratios = [counts[file] / count for file, count in expected.items() if counts.get(file)]
    mean = geomean(ratios)
    print(f"{name:15}{len(ratios)} of {len(expected)} modules, {ratios.count(1)} with the same count, mean {mean:.4f}")
    faults = [f"{name} {file}: no statistics" for file in expected if not counts.get(file)]
    return faults + ([] if abs(mean - 1) <= TOLERANCE else [f"{name}: its counts are {mean:.3f} of the worker's"])


def device(bench: Bench) -> Result:
    """Figure: the share of modules that `eggshade measure` times against their outputs on lavapipe."""
    shaders = bench.pick(lambda shader: shader.benchmark and shader.runnable)
    faults = []
    for name in bench.drivers:
        if isinstance(driver := DRIVERS[name], VulkanDriver):
            faults += _disagreements(bench, name, driver, pick(shaders, COMPILED))
    outputs, _ = bench.optimize(shaders, "optimized")
    rows = _measure(bench, None, bench.stage(shaders, "originals"), outputs)
    print("".join(f"not timed: {row['file']}: {row['error']}\n" for row in rows if row["error"]), end="")
    timed = [row for row in rows if not row["error"]]
    details = {
        "timed": len({row["file"] for row in timed}),
        "time": geomean(row["time_ratio"]["median"] for row in timed),
        "verdicts": dict(Counter(row["verdict"] for row in timed)),
    }
    print(details)
    return Result(
        "share of modules timed", len({row["file"] for row in timed}) / len(shaders), len(shaders), faults, details
    )
