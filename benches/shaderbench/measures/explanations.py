"""Whether `eggshade explain` agrees with `eggshade opt`."""

import re

from ..corpus import Shader
from ..process import output
from .bench import Bench, Result

SUMMARY = re.compile(r"^(\d+) expressions? changed;.* cost (\S+) -> (\S+)$", re.MULTILINE)


def explain(bench: Bench) -> Result:
    """`explain` gives the report's costs, and lists a change wherever rules alter the output. Figure: modules tried."""
    shaders = bench.pick(lambda shader: shader.benchmark)
    with_rules, report = bench.optimize(shaders, "explained")
    without_rules, _ = bench.optimize(shaders, "unexplained", "--max-rewrites", 0)
    costs = {line["file"]: (f"{line['cost_before']:.1f}", f"{line['cost_after']:.1f}") for line in report}

    def fault(shader: Shader) -> str | None:
        summary = SUMMARY.search(output(bench.tool, "explain", shader.path, *bench.flags))
        if not summary or summary.group(2, 3) != costs[shader.name]:
            return f"{shader.name}: explain does not give the report's costs, {costs[shader.name]}"
        is_rewritten = (with_rules / shader.name).read_bytes() != (without_rules / shader.name).read_bytes()
        return f"{shader.name}: rules change it, and explain lists none" if is_rewritten and summary[1] == "0" else None

    faults = [found for found in bench.in_threads(fault, shaders) if found]
    return Result("modules explained", len(shaders), len(shaders), faults)
