"""Does the output still do the same once SPIRV-Cross has made GLSL of it?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..corpus import Shader
from ..gpu import toolchain
from ..process import json_lines, output, run
from .bench import Bench, Result


def _round_trip(bench: Bench, shaders: Sequence[Shader], name: str) -> dict[str, dict[str, Any]]:
    """The verdict on each module against its translation to GLSL and back, for those that the tools take."""
    cross = toolchain.launch_command(toolchain.ROOT / "usr/bin/spirv-cross")
    again, flat, report = (bench.scratch / f"{name}-{part}" for part in ("again", "flat", "checks.jsonl"))

    def translate(shader: Shader) -> bool:
        target = again / shader.name
        target.parent.mkdir(parents=True, exist_ok=True)
        glsl = target.with_suffix(f".{shader.stage}")
        if run(*cross, shader.path, "--vulkan-semantics", "--version", 460, "--no-es", "--output", glsl).returncode:
            return False
        return not run(bench.khronos / "glslang", "--target-env", "vulkan1.2", glsl, "-o", target).returncode

    taken = [shader for shader, is_taken in zip(shaders, bench.in_threads(translate, shaders), strict=True) if is_taken]
    if not taken:
        return {}
    # glslang makes a branch of `?:`, and `check` lets an undefined condition pass in a select but not in a branch.
    output(bench.tool, "opt", again, "-o", flat, "--float", "strict")
    run(bench.tool, "check", bench.stage(taken, name), flat, "--cases", 64, "--report", report)
    return {line["file"]: line for line in json_lines(report.read_text())}


def _moved(shaders: Sequence[Shader], folder: Path) -> list[Shader]:
    return [replace(shader, path=folder / shader.name) for shader in shaders]


def translated(bench: Bench) -> Result:
    """Figure: the share of outputs that SPIRV-Cross mistranslates, though it gets the original right."""
    toolchain.ensure_mesa()
    shaders = bench.pick(lambda shader: shader.runnable)
    folder, _ = bench.optimize(shaders, "optimized")
    verdicts = _round_trip(bench, _moved(shaders, folder), "outputs")
    suspects = [it for it in shaders if verdicts.get(it.name, {}).get("verdict") in ("different", "error")]
    excused = {name for name, it in _round_trip(bench, suspects, "originals").items() if it["verdict"] == "different"}
    faults = [f"{it.name}: {verdicts[it.name]['message'].splitlines()[0]}" for it in suspects if it.name not in excused]
    counts = Counter("original too" if name in excused else it["verdict"] for name, it in verdicts.items())
    print(dict(counts))
    label = f"share mistranslated of {len(verdicts)} modules"
    return Result(label, len(faults) / len(verdicts), len(verdicts), faults, dict(counts))
