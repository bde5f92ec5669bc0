"""WGSL out, on the corpus's WGSL sources."""

from dataclasses import replace

from ..process import json_lines, output, run
from ..web import dawn_errors
from . import machine_code
from .bench import Bench, Result, geomean


def wgsl(bench: Bench) -> Result:
    """Figure: the share of WGSL sources whose output naga and Dawn accept, and `check` finds no different."""
    shaders = bench.pick(lambda shader: shader.path.with_suffix(".wgsl").is_file())
    sources = [
        replace(it, name=it.name.removesuffix("spv") + "wgsl", path=it.path.with_suffix(".wgsl")) for it in shaders
    ]
    before, after, report = bench.stage(sources, "in"), bench.scratch / "out", bench.scratch / "checks.jsonl"
    print(run(*bench.command(before, after, "--emit", "wgsl")).stderr, end="")
    written = [source for source in sources if (after / source.name).is_file()]
    refused = dawn_errors([after / source.name for source in written])
    faults = [f"{path.relative_to(after)}: Dawn: {errors[0]}" for path, errors in refused.items() if errors]
    # It reads the output with naga.
    run(bench.tool, "check", bench.stage(written, "written"), after, "--report", report)
    verdicts = json_lines(report.read_text())
    faults += [f"{it['file']}: {it['message']}" for it in verdicts if it["verdict"] in ("different", "error")]

    # Both go to the drivers as wgpu would send them: through naga, with bounds checks.
    for folder in ("written", "out"):
        output(bench.tool, "opt", bench.scratch / folder, "-o", bench.scratch / f"{folder}-spirv", "-O0")
    names = {source.name.removesuffix("wgsl") + "spv" for source in written}
    originals = [replace(it, path=bench.scratch / "written-spirv" / it.name) for it in shaders if it.name in names]
    jobs = [(driver, originals, bench.scratch / "out-spirv") for driver in bench.drivers]
    comparisons = bench.in_processes(machine_code.measure, jobs)
    machine_code.show(comparisons)
    details = {
        "passed": len(written) - len(faults),
        "undecided": sum(it["verdict"] == "undecided" for it in verdicts),
        "instructions": geomean(it.instructions for it in comparisons),
        "suites": {
            suite: geomean(it.suites[suite] for it in comparisons if suite in it.suites)
            for suite in comparisons[0].suites
        },
    }
    return Result(
        "share of sources that pass", (len(written) - len(faults)) / len(sources), len(sources), faults, details
    )
