"""What every measure needs: the modules, the optimizer, its peer and a scratch folder."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from .. import corpus
from ..corpus import Shader
from ..process import CORES, REPOSITORY, BenchError, json_lines, output, run

T = TypeVar("T")
R = TypeVar("R")

HEADLINE_DRIVERS = ("radv", "intel-gen12", "adreno-630", "nvc0")
TRAPS = REPOSITORY / "tests/traps"
# Like for like: eggshade keeps the interface, and does not run the whole validator.
PEER_FLAGS = ("-O", "--skip-validation", "--preserve-bindings", "--preserve-interface", "--preserve-spec-constants")


@dataclass
class Result:
    label: str
    figure: float
    cases: int  # How many modules, traps or generated shaders the figure stands on.
    faults: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # What the figure was made from, fit for JSON.

    def show(self) -> None:
        for fault in self.faults[:40]:
            print(f"fault: {fault}")
        print(f"{self.label}: {self.figure:.4g}; {len(self.faults)} faults", flush=True)


def geomean(ratios: Iterable[float]) -> float:
    values = list(ratios)
    return statistics.geometric_mean(values) if values else math.nan


def geomean_by_suite(ratios: dict[Shader, float]) -> dict[str, float]:
    suites = sorted({shader.suite for shader in ratios})
    return {suite: geomean(ratio for shader, ratio in ratios.items() if shader.suite == suite) for suite in suites}


@dataclass
class Bench:
    tool: Path
    shaders: Sequence[Shader]
    scratch: Path
    flags: Sequence[str] = ()  # Further flags for `eggshade opt`.
    sample: int | None = None
    jobs: int = CORES
    traps: Path = TRAPS
    drivers: Sequence[str] = HEADLINE_DRIVERS
    matched: bool = False  # Optimize for each driver with its own target.
    use_peer: bool = False  # Give the drivers the output of spirv-opt in place of ours.
    each_at_most: float | None = None  # Bounds the figure of every driver.

    @cached_property
    def khronos(self) -> Path:
        """The folder of the pinned SPIRV-Tools and glslang."""
        return corpus.khronos()

    def pick(self, wanted: Callable[[Shader], bool] = lambda shader: True) -> list[Shader]:
        return corpus.pick([shader for shader in self.shaders if wanted(shader)], self.sample)

    def in_threads(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """For work that waits on other programs."""
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(work, items))

    def in_processes(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """For work that keeps Python itself busy."""
        with ProcessPoolExecutor(self.jobs) as pool:
            return list(pool.map(work, items))

    def _folder(self, shaders: Sequence[Shader], name: str) -> Path:
        for shader in shaders:
            (self.scratch / name / shader.name).parent.mkdir(parents=True, exist_ok=True)
        return self.scratch / name

    def stage(self, shaders: Sequence[Shader], name: str) -> Path:
        """A folder that holds just these modules."""
        folder = self._folder(shaders, name)
        for shader in shaders:
            (folder / shader.name).write_bytes(shader.path.read_bytes())
        return folder

    def command(self, source: object, target: object, *flags: object) -> list[object]:
        return [self.tool, "opt", source, "-o", target, *self.flags, *flags]

    def optimize(
        self, shaders: Sequence[Shader], name: str, *flags: object, jobs: int | None = None
    ) -> tuple[Path, list[dict[str, Any]]]:
        """The output folder and the report. Fails unless every module came out."""
        source, folder, report = self.stage(shaders, f"{name}-in"), self.scratch / name, self.scratch / f"{name}.jsonl"
        done = run(*self.command(source, folder, "--report", report, "-j", jobs or self.jobs, *flags))
        missing = [shader.name for shader in shaders if not (folder / shader.name).is_file()]
        if done.returncode or missing:
            raise BenchError(
                f"eggshade exited with {done.returncode} and did not write {len(missing)} modules {missing[:5]}\n"
                + done.stderr[-3000:]
            )
        return folder, json_lines(report.read_text())

    def peer_command(self, source: Path, target: Path) -> list[object]:
        return [self.khronos / "spirv-opt", *PEER_FLAGS, source, "-o", target]

    def peer(self, shaders: Sequence[Shader]) -> Path:
        """A folder of the modules after `spirv-opt -O`."""
        folder = self._folder(shaders, "peer")
        self.in_threads(lambda shader: output(*self.peer_command(shader.path, folder / shader.name)), shaders)
        return folder
