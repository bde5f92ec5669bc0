"""Compares the memory that two runs leave behind."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..spirv.reflect import FLOATS
from .inputs import PACKERS
from .pipeline import Pipeline, Region

HALF_TOLERANCE = 1e-2
NOISE_MARGIN = 4  # How many times the effect of rounding a difference may be, and still be excused.


def changed(pipeline: Pipeline, first: bytes, second: bytes) -> Iterator[tuple[Region, int, str, float, float]]:
    """Every writable number whose bits differ between two memory images."""
    for region in pipeline.regions:
        span = slice(region.offset, region.offset + region.size)
        if region.writable and first[span] != second[span]:
            for offset, code in region.scalars:
                at, packer = region.offset + offset, PACKERS[code]
                if first[at : at + packer.size] != second[at : at + packer.size]:
                    yield region, offset, code, packer.unpack_from(first, at)[0], packer.unpack_from(second, at)[0]


def compare(
    pipeline: Pipeline, first: list[bytes], second: list[bytes], tolerance: float, nudged: Sequence[list[bytes]] = ()
) -> dict[str, Any]:
    """Counts the numbers that disagree.

    Vulkan leaves NaN and infinity undefined, so those in `first` bind nothing. A float (or normalized texel)
    is also excused if the `nudged` runs of the first module move it about as far as `second` does.
    """
    report: dict[str, Any] = {"mismatches": 0, "max_error": 0.0, "excused_nonfinite": 0, "excused_unstable": 0}
    for round, images in enumerate(zip(first, second, strict=True)):
        for region, offset, code, a, b in changed(pipeline, *images):
            if code not in FLOATS:
                if region.normalized and abs(a - b) <= max(1, tolerance * 256 ** PACKERS[code].size):
                    continue
            elif not math.isfinite(a):
                report["excused_nonfinite"] += 1
                continue
            elif math.isfinite(b):
                error = abs(a - b) / max(1.0, abs(a), abs(b))
                report["max_error"] = max(report["max_error"], error)
                if error <= (max(tolerance, HALF_TOLERANCE) if code == "e" else tolerance):
                    continue
            if code in FLOATS or region.normalized:
                others = [PACKERS[code].unpack_from(run[round], region.offset + offset)[0] for run in nudged]
                if any(not math.isfinite(other) or abs(a - b) <= NOISE_MARGIN * abs(a - other) for other in others):
                    report["excused_unstable"] += 1
                    continue
            report["mismatches"] += 1
            report.setdefault(
                "first_mismatch",
                {
                    "round": round,
                    "where": region.name,
                    "offset": offset,
                    "type": "float" if code in FLOATS else "integer",
                    "a": repr(a),
                    "b": repr(b),
                },
            )
    return report


def activity(pipeline: Pipeline, inputs: list[bytes], outputs: list[bytes]) -> dict[str, Any]:
    """How much evidence a run gives. Non-trivial means some finite value other than 0 and 1 was computed."""
    values = [
        after
        for images in zip(inputs, outputs, strict=True)
        for region, _, _, _, after in changed(pipeline, *images)
        if region.name != "depth" or after != 0.5
    ]  # 0.5 is the triangle's own depth
    distinct = {value for value in values if math.isfinite(value)}
    return {"nontrivial": bool(distinct - {0, 1}), "written": len(values), "distinct_values": len(distinct)}
