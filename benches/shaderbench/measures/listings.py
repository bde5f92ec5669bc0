"""Each GPU's linear IR: whether it is legal and right, what each stage saves, and how long it is."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..corpus import Shader
from ..gpu import statistics
from ..gpu.drivers import Statistics
from ..process import run
from .bench import geomean
from .machine_code import TARGET_OF

ORDER = ("nv50", "nvc0", "adreno6", "gen7", "gen8", "gen12", "gen12.5", "rdna2")
STAGES = ("modifiers", "fusion", "operands", "memory", "predication", "promotion")
LEAST_SHARE = 0.95  # Of the modules that the real compiler accepts.
BAND = (0.75, 1.15)  # Our count over the real compiler's.
FIGURES = re.compile(r"instructions (\d+), estimated cycles (\d+)")


@dataclass
class Row:
    cells: list[str]
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Gpu:
    tool: Path
    driver: str
    shaders: Sequence[Shader]
    scratch: Path
    cases: int

    @property
    def target(self) -> str:
        return TARGET_OF[self.driver]

    @property
    def listing(self) -> Path:
        return self.scratch / f"{self.target}.lir"

    def accepted(self) -> dict[Shader, Statistics]:
        """The real compiler's figures, for the modules that it compiles."""
        figures = statistics.remembered(self.driver, [shader.path for shader in self.shaders])
        return {shader: real for shader, real in zip(self.shaders, figures, strict=True) if real.get("instructions")}

    def compile(self, shader: Shader, *flags: str) -> str | None:
        """Writes the listing, or gives the error."""
        done = run(self.tool, "opt", shader.path, "-o", self.listing, "--target", self.target, "-q", *flags)
        return done.stderr.strip().rpartition(f"{shader.name}: ")[2] if done.returncode else None

    def instructions(self, shaders: Sequence[Shader], *flags: str) -> dict[Shader, int]:
        """Those of the first kernel, which is the one that the real compiler is given."""
        counts = {}
        for shader in shaders:
            if self.compile(shader, *flags) is None and (found := FIGURES.search(self.listing.read_text())):
                counts[shader] = int(found[1])
        return counts


def legal(gpu: Gpu) -> Row:
    """the share of what the real compiler accepts that gives a legal listing, and strict checks of those"""
    accepted, verdicts, row = gpu.accepted(), Counter[int](), Row([])
    for shader in accepted:
        if error := gpu.compile(shader, "--float", "strict"):
            (row.faults if "internal error" in error else row.notes).append(f"{gpu.target} {shader.name}: {error}")
            continue
        done = run(gpu.tool, "check", shader.path, gpu.listing, "--float", "strict", "--cases", gpu.cases)
        verdicts[done.returncode] += 1
        if done.returncode not in (0, 3):
            row.faults.append(f"{gpu.target} {shader.name}: {(done.stdout + done.stderr).strip()[:400]}")
    count = verdicts.total()
    if count < LEAST_SHARE * len(accepted):
        row.faults.append(f"{gpu.target}: only {count} of {len(accepted)} modules give a listing")
    figures = (len(accepted), count, verdicts[0], verdicts[3], count - verdicts[0] - verdicts[3])
    row.cells = [gpu.target, *map(str, figures)]
    return row


def stages(gpu: Gpu) -> Row:
    """the instructions that each stage saves, when they are turned on one after another"""

    def without(off: Sequence[str]) -> dict[Shader, int]:
        return gpu.instructions(gpu.shaders, *(word for stage in off for word in ("--disable", stage)))

    runs = [without(STAGES[on:]) for on in range(len(STAGES) + 1)]
    shaders = [shader for shader in gpu.shaders if all(counts.get(shader) for counts in runs)]

    def saving(before: dict[Shader, int], after: dict[Shader, int]) -> str:
        if all(before[shader] == after[shader] for shader in shaders):
            return "none"
        return f"{100 - 100 * geomean(after[shader] / before[shader] for shader in shaders):.1f}%"

    return Row([gpu.target, str(len(shaders)), *map(saving, runs, runs[1:]), saving(runs[0], runs[-1])])


def counts(gpu: Gpu) -> Row:
    """our instructions over the real compiler's, less its no-ops, on vertex and fragment shaders"""
    accepted = gpu.accepted()
    real = {shader: figures["instructions"] - figures.get("nops", 0) for shader, figures in accepted.items()}
    ours = gpu.instructions([shader for shader in real if real[shader] > 0])
    ratios = {shader: max(count, 1) / real[shader] for shader, count in ours.items()}
    means = [geomean(ratios[shader] for shader in ratios if shader.stage == stage) for stage in ("vert", "frag")]
    mean, ranked = geomean(ratios.values()), sorted(ratios, key=lambda shader: ratios[shader])
    within = sum(BAND[0] <= ratio <= BAND[1] for ratio in ratios.values()) / max(len(ratios), 1)
    row = Row([gpu.target, gpu.driver, str(len(ratios)), *(f"{each:.2f}" for each in [*means, mean]), f"{within:.0%}"])
    gaps = ", ".join(f"{shader.name} {ours[shader]}/{real[shader]}" for shader in ranked[:3] + ranked[-3:])
    row.notes.append(f"{gpu.target}, the largest gaps: {gaps}")
    if not BAND[0] <= mean <= BAND[1]:
        row.faults.append(f"{gpu.target}: {mean:.3f} is outside {BAND[0]} to {BAND[1]}")
    return row


@dataclass(frozen=True)
class Measure:
    run: Callable[[Gpu], Row]
    heading: list[str]
    stages: tuple[str, ...] = ("vert", "frag", "comp")


MEASURES = {
    "legal": Measure(legal, ["Target", "Accepted", "Legal", "Same", "Undecided", "Different"]),
    "stages": Measure(stages, ["Target", "Modules", *(stage.capitalize() for stage in STAGES), "All"]),
    "counts": Measure(
        counts, ["Target", "Driver", "Modules", "Vertex", "Fragment", "Both", "Modules in band"], ("vert", "frag")
    ),
}
