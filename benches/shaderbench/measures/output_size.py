"""How small the output is, in bytes and by eggshade's own estimate."""

from pathlib import Path

from .bench import Bench, Result, geomean, geomean_by_suite


def size(bench: Bench) -> Result:
    """Figure: our bytes over those of `spirv-opt -O`, geometric mean. Both keep debug names."""
    shaders = bench.pick(lambda shader: shader.benchmark)

    def sizes(folder: Path) -> list[int]:
        return [(folder / shader.name).stat().st_size for shader in shaders]

    ours, peer = sizes(bench.optimize(shaders, "size")[0]), sizes(bench.peer(shaders))
    ratios = {shader: own / other for shader, own, other in zip(shaders, ours, peer, strict=True)}
    suites = geomean_by_suite(ratios)
    for suite, ratio in suites.items():
        print(f"{suite:14}{ratio:.3f}")
    return Result("bytes / spirv-opt -O", geomean(ratios.values()), len(shaders), details={"suites": suites})


def rules(bench: Bench) -> Result:
    """Figure: our estimated cost with the built-in rules over that without them, geometric mean."""
    shaders = bench.pick(lambda shader: shader.benchmark)
    _, using = bench.optimize(shaders, "with")
    _, lacking = bench.optimize(shaders, "without", "--no-builtin-rules")
    print(f"{len({name for line in using for name in line.get('rules') or ()})} different rules applied")
    costs = (
        [line.get("cost_after") for line in sorted(report, key=lambda line: line["file"])]
        for report in (using, lacking)
    )
    ratios = [new / old for new, old in zip(*costs, strict=True) if new and old]
    return Result("cost with rules / without", geomean(ratios), len(ratios))
