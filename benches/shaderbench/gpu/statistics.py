"""What a real compiler makes of a module, in figures that have the same names on every driver."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..cache import digest
from ..spirv.binary import Unsupported
from ..spirv.reflect import Module
from . import memo, toolchain
from .drivers import DRIVERS, Driver, Statistics
from .worker import Worker, WorkerError

TIMEOUT = 60.0  # Seconds for one module.

# Our name for a figure -> the drivers' names for it, in lower case. Those that a driver reports are summed.
FIGURES = {
    "instructions": ("instructions", "instruction count", "inst"),
    "code_size": ("code size", "bytes"),
    "registers": ("vgprs", "registers used", "number of gprs", "gpr", "max live registers"),
    "scalar_registers": ("sgprs",),
    "spills": ("spilled sgprs", "spilled vgprs", "spills", "spill count", "spills to memory"),
    "cycles": ("latency", "cycles", "cycle count", "static cycle count"),
    "nops": ("nops count",),
    "preamble_instructions": ("preamble instruction count",),
}


def _summarize(executables: list[Statistics]) -> Statistics:
    """The common figures. Intel compiles a fragment shader at several widths: the narrowest is always comparable."""
    if not executables:
        raise WorkerError("the driver reported no statistics")
    chosen = min(executables, key=lambda executable: executable.get("simd", 0))
    reported = {key.lower(): value for key, value in chosen.items()}
    summary = {
        figure: sum(reported[name] for name in names if name in reported)
        for figure, names in FIGURES.items()
        if reported.keys() & names
    }
    if "nops" in summary:  # Turnip, which counts size in 32-bit words
        summary["code_size"] *= 4
    return summary | ({"simd": chosen["simd"]} if "simd" in chosen else {})


def _compile(driver: Driver, worker: Worker, path: Path, seconds: float, raw: bool) -> Statistics:
    result: Statistics = {}
    try:
        module = Module(path.read_bytes())
        result["stage"] = module.stage
        executables = driver.compile(worker, module, seconds)
        return result | _summarize(executables) | ({"raw": executables} if raw else {})
    except (Unsupported, WorkerError, OSError) as error:
        return result | {"error": str(error)}
    except (LookupError, ValueError) as error:
        return result | {"error": f"cannot reflect module ({error!r})"}


def measure(driver: str, paths: Iterable[Path], timeout: float = TIMEOUT, raw: bool = False) -> Iterator[Statistics]:
    """Compiles each module. One that the driver refuses has "error" in place of figures."""
    with DRIVERS[driver].start() as worker:
        mesa = worker.device["version"].partition("Mesa ")[2]
        for path in paths:
            yield {
                "file": str(path),
                "driver": driver,
                "mesa": mesa,
                **_compile(DRIVERS[driver], worker, path, timeout, raw),
            }


def remembered(driver: str, paths: Sequence[Path]) -> list[Statistics]:
    """Like `measure`, but bytes that the driver has compiled before are not compiled again."""
    records = memo.recall(
        toolchain.CACHE / f"figures-{driver}.jsonl",
        [(digest(path.read_bytes()), path) for path in paths],
        measure=lambda fresh: measure(driver, fresh),
        lasting=lambda figures: figures.get("error") != "timeout",
    )
    return [figures | {"file": str(path)} for figures, path in zip(records, paths, strict=True)]
