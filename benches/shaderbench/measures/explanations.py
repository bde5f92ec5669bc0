"""Whether `eggshade explain` agrees with `eggshade opt`."""

import re

from ..corpus import Shader
from ..process import output
from .bench import Bench, Result

SUMMARY = re.compile(r"^(\d+) expressions? changed;.* cost (\S+) -> (\S+)$", re.MULTILINE)
# Writing a function back from the e-graph may give a constant the other signedness, which changes no expression.
INTEGER_CONSTANT_TYPE = re.compile(r"\b[iu]\d+(x\d)? (?=[-\d(])")


def explain(bench: Bench) -> Result:
    """`explain` gives the report's costs, and lists a change wherever rules alter the output. Figure: modules tried."""
    shaders = bench.pick(lambda shader: shader.benchmark)
    _, report = bench.optimize(shaders, "explained")
    costs = {line["file"]: (f"{line['cost_before']:.1f}", f"{line['cost_after']:.1f}") for line in report}

    def code(shader: Shader, *flags: object) -> str:
        return INTEGER_CONSTANT_TYPE.sub("", output(*bench.command(shader.path, "-", "--emit", "ir", *flags)))

    def fault(shader: Shader) -> str | None:
        summary = SUMMARY.search(output(bench.tool, "explain", shader.path, *bench.flags))
        if not summary or summary.group(2, 3) != costs[shader.name]:
            return f"{shader.name}: explain does not give the report's costs, {costs[shader.name]}"
        if summary[1] == "0" and code(shader) != code(shader, "--max-rewrites", 0):
            return f"{shader.name}: rules change it, and explain lists no change"
        return None

    faults = [found for found in bench.in_threads(fault, shaders) if found]
    return Result("modules explained", len(shaders), len(shaders), faults)
