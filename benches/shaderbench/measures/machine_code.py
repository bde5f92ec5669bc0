"""What real compilers make of the output, beside what they make of the original."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..corpus import Shader
from ..gpu import statistics
from ..gpu.drivers import Statistics
from ..process import BenchError
from .bench import Bench, Result, geomean, geomean_by_suite

# A Mesa compiler, and our target for the same GPU.
TARGET_OF = {
    "radv": "rdna2",
    "intel-gen7": "gen7",
    "intel-gen8": "gen8",
    "intel-gen12": "gen12",
    "intel-gen12.5": "gen12.5",
    "adreno-630": "adreno6",
    "nv50": "nv50",
    "nvc0": "nvc0",
}
# These see our output through SPIRV-Cross, whose own choices move a few modules either way.
TRANSLATED = {"nv50", "nvc0"}
HEADER = (
    f"{'driver':15}{'modules':>8}{'instr':>8}{'cycles':>8}{'regs':>8}"
    f"{'helped':>8}{'hurt':>6}{'hurt>3%':>9}{'spill+':>8}{'simd-':>7}"
)


@dataclass(frozen=True)
class Comparison:
    """One driver on the outputs and on the originals. Ratios are geometric means, NaN where it gives no figure."""

    driver: str
    mesa: str
    modules: int  # Those that compile both ways, at the same SIMD width.
    instructions: float
    cycles: float
    registers: float
    helped: int
    hurt: int
    much_hurt: int  # By over 3%.
    spilling: int  # More than the original.
    narrower: int  # In SIMD width.
    suites: dict[str, float]
    most_hurt: dict[str, float]
    refused: list[str]  # Outputs whose original compiles.

    def show(self) -> None:
        print(
            f"{self.driver:15}{self.modules:8}{self.instructions:8.4f}{self.cycles:8.4f}{self.registers:8.4f}"
            f"{self.helped:8}{self.hurt:6}{self.much_hurt:9}{self.spilling:8}{self.narrower:7}"
        )
        print("    " + "  ".join(f"{suite} {ratio:.3f}" for suite, ratio in self.suites.items()))
        if self.most_hurt:
            print("    most hurt: " + ", ".join(f"{name} {ratio:.2f}" for name, ratio in self.most_hurt.items()))
        if self.refusals_are_tolerated():
            print("".join(f"    not counted: {line}\n" for line in self.refused), end="")

    def refusals_are_tolerated(self) -> bool:
        return self.driver in TRANSLATED and len(self.refused) <= 0.01 * (self.modules + len(self.refused))

    def faults(self, at_most: float | None) -> list[str]:
        """The refusals and, given a bound on the instructions, whatever else got worse than is allowed."""
        faults = [] if self.refusals_are_tolerated() else list(self.refused)
        if at_most is None or not self.modules:
            return faults
        bounds = {
            "instructions": (self.instructions, at_most),
            "cycles": (self.cycles, 1.0),
            "registers": (self.registers, 1.015),
            "share hurt by over 3%": (self.much_hurt / self.modules, 0.07 if self.driver in TRANSLATED else 0.03),
            "share spilling more": (self.spilling / self.modules, 0.01),
            "share with narrower SIMD": (self.narrower / self.modules, 0.01),
        }
        return faults + [
            f"{self.driver}: {what} {value:.4f}, over {bound}"
            for what, (value, bound) in bounds.items()
            if value > bound
        ]


def compare(driver: str, shaders: Sequence[Shader], before: list[Statistics], after: list[Statistics]) -> Comparison:
    rows = [
        (shader, old, new) for shader, old, new in zip(shaders, before, after, strict=True) if old.get("instructions")
    ]
    refused = [f"{driver} {shader.name}: {new['error']}" for shader, _, new in rows if "error" in new]
    rows = [(shader, old, new) for shader, old, new in rows if new.get("instructions")]
    narrower = sum(new.get("simd", 0) < old.get("simd", 0) for _, old, new in rows)
    rows = [(shader, old, new) for shader, old, new in rows if old.get("simd") == new.get("simd")]

    def ratios(figure: str) -> dict[Shader, float]:
        return {shader: new[figure] / old[figure] for shader, old, new in rows if old.get(figure) and new.get(figure)}

    counts = ratios("instructions")
    hurt = sorted((shader for shader in counts if counts[shader] > 1), key=lambda shader: -counts[shader])
    return Comparison(
        driver=driver,
        mesa=before[0]["mesa"],
        modules=len(rows),
        instructions=geomean(counts.values()),
        cycles=geomean(ratios("cycles").values()),
        registers=geomean(ratios("registers").values()),
        helped=sum(ratio < 1 for ratio in counts.values()),
        hurt=len(hurt),
        much_hurt=sum(ratio > 1.03 for ratio in counts.values()),
        spilling=sum(new.get("spills", 0) > old.get("spills", 0) for _, old, new in rows),
        narrower=narrower,
        suites=geomean_by_suite(counts),
        most_hurt={shader.name: counts[shader] for shader in hurt[:3]},
        refused=refused,
    )


def measure(job: tuple[str, Sequence[Shader], Path]) -> Comparison:
    driver, shaders, folder = job
    before = statistics.remembered(driver, [shader.path for shader in shaders])
    # An original that ran out of time would cost as much again.
    compiled = [folder / shader.name for shader, old in zip(shaders, before, strict=True) if old.get("instructions")]
    figures = iter(statistics.remembered(driver, compiled))
    after = [next(figures) if old.get("instructions") else old for old in before]
    return compare(driver, shaders, before, after)


def show(comparisons: Sequence[Comparison]) -> None:
    print(HEADER)
    for comparison in comparisons:
        comparison.show()


def _outputs(bench: Bench, shaders: Sequence[Shader]) -> dict[str, Path]:
    """The folder of optimized modules that each driver is to compile."""
    if bench.use_peer:
        return dict.fromkeys(bench.drivers, bench.peer(shaders))
    if not bench.matched:
        return dict.fromkeys(bench.drivers, bench.optimize(shaders, "generic")[0])
    if lacking := [driver for driver in bench.drivers if driver not in TARGET_OF]:
        raise BenchError(f"no target matches {', '.join(lacking)}; these have one: {', '.join(TARGET_OF)}")
    return {driver: bench.optimize(shaders, driver, "--target", TARGET_OF[driver])[0] for driver in bench.drivers}


def drivers(bench: Bench) -> Result:
    """Figure: machine instructions from our output over those from the original, geometric mean over drivers."""
    shaders = bench.pick(lambda shader: shader.benchmark and shader.runnable)
    jobs = [(driver, shaders, folder) for driver, folder in _outputs(bench, shaders).items()]
    comparisons = bench.in_processes(measure, jobs)
    show(comparisons)
    return Result(
        "machine instructions / original",
        geomean(comparison.instructions for comparison in comparisons),
        len(shaders),
        [fault for comparison in comparisons for fault in comparison.faults(bench.each_at_most)],
        {comparison.driver: asdict(comparison) for comparison in comparisons},
    )
