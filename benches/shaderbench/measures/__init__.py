"""The measures of an eggshade build. Each takes a `Bench` and gives a `Result`."""

from collections.abc import Callable

from . import correctness, device, explanations, large, machine_code, output_size, timing, translation, web
from .bench import Bench, Result

__all__ = ["MEASURES", "Bench", "Result"]

MEASURES: dict[str, Callable[[Bench], Result]] = {
    "valid": correctness.valid,
    "traps": correctness.traps,
    "same": correctness.same,
    "translated": translation.translated,
    "damage": correctness.damage,
    "explain": explanations.explain,
    "size": output_size.size,
    "rules": output_size.rules,
    "drivers": machine_code.drivers,
    "speed": timing.speed,
    "threads": timing.threads,
    "scale": timing.scale,
    "large": large.large,
    "wgsl": web.wgsl,
    "device": device.device,
}
