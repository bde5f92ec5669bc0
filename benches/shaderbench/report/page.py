"""The results as Markdown."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ..gpu.drivers import DRIVERS
from ..measures.bench import HEADLINE_DRIVERS, geomean
from ..measures.machine_code import Comparison
from ..process import BenchError
from .plan import CONFIGURATIONS
from .results import Entry, Results

BEGIN = "<!-- benches/report writes from here. -->"
END = "<!-- benches/report writes up to here. -->"
CHART = "performance.svg"
LACKING = "–"


def _verdicts(entry: Entry) -> str:
    return ", ".join(str(entry.details.get(verdict, 0)) for verdict in ("same", "different", "skipped"))


# A row's title, its measure, and how it reads.
ROWS: Sequence[tuple[str, str, Callable[[Entry], str]]] = (
    ("Bytes / those of `spirv-opt -O`", "size", lambda entry: f"{entry.figure:.3f}"),
    ("Times as fast as `spirv-opt -O`", "speed", lambda entry: f"{entry.figure:.2f}"),
    (
        "Total time: eggshade, `spirv-opt -O`",
        "speed",
        lambda entry: "{seconds:.2f} s, {peer_seconds:.2f} s".format(**entry.details),
    ),
    ("Median time for a module", "speed", lambda entry: f"{1000 * entry.details['median_seconds']:.1f} ms"),
    ("Times as fast on two threads", "threads", lambda entry: f"{entry.figure:.2f}"),
    ("Worst growth at ten times the size", "scale", lambda entry: f"{entry.figure:.1f}"),
    ("Peak memory at the larger size", "scale", lambda entry: f"{entry.details['mebibytes']:.0f} MiB"),
    ("Large modules: times as fast as `spirv-opt`", "large", lambda entry: f"{entry.figure:.1f}"),
    ("Large modules: bytes / those of `spirv-opt`", "large", lambda entry: _ratio(entry.details["size"])),
    ("Large modules: peak memory, at most", "large", lambda entry: f"{entry.details['mebibytes']:.0f} MiB"),
    ("Large modules on lavapipe: same, different, skipped", "large", _verdicts),
    ("Estimated cost with rules / without", "rules", lambda entry: _ratio(entry.figure)),
    ("Valid and repeatable outputs", "valid", lambda entry: f"{entry.cases - len(entry.faults):,} of {entry.cases:,}"),
    ("Modules returned unchanged", "valid", lambda entry: str(entry.details["unchanged"])),
    ("Traps passed", "traps", lambda entry: f"{entry.figure:.0f} of {entry.cases}"),
    ("Damaged modules handled", "damage", lambda entry: f"{entry.cases - len(entry.faults):,} of {entry.cases:,}"),
    ("On lavapipe: same, different, skipped", "same", _verdicts),
    ("Outputs that SPIRV-Cross mistranslates", "translated", lambda entry: f"{len(entry.faults)} of {entry.cases}"),
    ("WGSL sources that come out as WGSL", "wgsl", lambda entry: f"{entry.details['passed']} of {entry.cases}"),
    ("WGSL out: machine instructions / original", "wgsl", lambda entry: _ratio(entry.details["instructions"])),
    (
        "The same for each suite",
        "wgsl",
        lambda entry: ", ".join(f"`{suite}` {ratio:.3f}" for suite, ratio in entry.details["suites"].items()),
    ),
    ("Modules that `measure` times on lavapipe", "device", lambda entry: f"{entry.details['timed']} of {entry.cases}"),
    ("Their time on lavapipe, a CPU / original", "device", lambda entry: _ratio(entry.details["time"])),
)


def _ratio(value: float) -> str:
    return LACKING if math.isnan(value) else f"{value:.3f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """The columns after the first `text_columns` hold numbers."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(header))]
    lines = (" | ".join(str(cell).replace("|", "\\|") for cell in row) for row in (header, rule, *rows))
    return "\n".join(f"| {line} |" for line in lines)


def _by_configuration(results: Results) -> dict[str, dict[str, Comparison]]:
    """The drivers' comparisons, under the title of each configuration that has any."""
    plans = {name: plan for name, plan in CONFIGURATIONS.items() if not plan.aside}
    return {plan.title: found for name, plan in plans.items() if (found := results.comparisons(name))}


def _headline(comparisons: dict[str, Comparison], suite: str | None = None) -> str:
    """The mean over the headline drivers. Until all are measured there is none, as it could not be compared."""
    if not comparisons.keys() >= set(HEADLINE_DRIVERS):
        return LACKING
    found = [comparisons[name] for name in HEADLINE_DRIVERS]
    if suite:
        return _ratio(geomean(one.suites[suite] for one in found if suite in one.suites))
    return _ratio(geomean(one.instructions for one in found))


def _instructions(results: Results) -> list[str]:
    columns = _by_configuration(results)
    rows = [
        [
            f"`{name}`",
            DRIVERS[name].description,
            *(_ratio(column[name].instructions) if name in column else LACKING for column in columns.values()),
        ]
        for name in results.drivers()
    ]
    means = [f"**{_headline(column)}**" for column in columns.values()]
    rows.append(["**Mean**", ", ".join(f"`{name}`" for name in HEADLINE_DRIVERS), *means])
    suites = sorted({suite for column in columns.values() for found in column.values() for suite in found.suites})
    by_suite = [[f"`{suite}`", *(_headline(column, suite) for column in columns.values())] for suite in suites]
    return [
        "## Machine instructions",
        f"![Machine instructions saved on each driver]({CHART})",
        "Instructions that the driver emits for the optimized module, over those for the original. Lower is better.",
        _table(["Driver", "GPU, compiler", *columns], rows, 2),
        "The same mean for each suite, over those of the four drivers that compile any of it:",
        _table(["Suite", *columns], by_suite),
    ]


def _shares(results: Results) -> list[str]:
    """What the passes, the rules and hoisting each give."""
    titles = {"passes": "The passes alone", "default": "With the rules", "matched": "With the matching `--target` too"}
    titles["hoist"] = "With `--hoist-uniforms` too, for which [the application fills a new block](hoisting.md)"
    rows = [
        [title, *(_ratio(found[driver].instructions) for driver in HEADLINE_DRIVERS), f"**{_headline(found)}**"]
        for name, title in titles.items()
        if (found := results.comparisons(name)).keys() >= set(HEADLINE_DRIVERS)
    ]
    header = ["Step", *(f"`{driver}`" for driver in HEADLINE_DRIVERS), "Mean"]
    return ["## Where the gain comes from", _table(header, rows)] if rows else []


def _losses(results: Results) -> list[str]:
    found = [(title, one) for title, column in _by_configuration(results).items() for one in column.values()]
    counts = [
        [
            title,
            f"`{one.driver}`",
            one.modules,
            one.helped,
            one.hurt,
            one.much_hurt,
            one.spilling,
            one.narrower,
            len(one.refused),
            _ratio(one.cycles),
            _ratio(one.registers),
        ]
        for title, one in found
    ]
    header = [
        "Configuration",
        "Driver",
        "Modules",
        "Helped",
        "Hurt",
        "Hurt over 3%",
        "More spills",
        "Narrower SIMD",
        "Refused",
        "Cycles",
        "Registers",
    ]
    parts = ["## Where we lose", _table(header, counts, 2)]
    worst = [
        [f"`{one.driver}`", f"`{name}`", f"{ratio:.2f}"]
        for one in results.comparisons("default").values()
        for name, ratio in one.most_hurt.items()
    ]
    if worst:
        parts += ["The modules most hurt by default:", _table(["Driver", "Module", "Instructions"], worst, 2)]
    return parts


def _other_measures(results: Results) -> list[str]:
    names = [name for name in CONFIGURATIONS if any(results.get(name, measure) for _, measure, _ in ROWS)]
    rows = [
        [title, f"`{measure}`", *(show(entry) if (entry := results.get(name, measure)) else LACKING for name in names)]
        for title, measure, show in ROWS
        if any(results.get(name, measure) for name in names)
    ]
    header = ["Figure", "Measure", *(CONFIGURATIONS[name].title for name in names)]
    return ["## Size, speed and correctness", _table(header, rows, 2)] if rows else []


def _builds(results: Results) -> dict[str, list[str]]:
    """What each build of eggshade was measured for."""
    builds = defaultdict(list)
    for configuration, entries in results.entries.items():
        if not CONFIGURATIONS[configuration].peer:
            for name, entry in entries.items():
                builds[entry.build].append(f"{configuration} `{name}`")
    return builds


def _caveats(results: Results) -> list[str]:
    """Faults, and figures that do not stand on the whole corpus."""
    lines, selections = [], defaultdict(list)
    for configuration, entries in results.entries.items():
        for name, entry in entries.items():
            if entry.faults:
                first = " ".join(entry.faults[0].replace("`", "'").split())[:160]
                lines.append(f"- Faults in {configuration} `{name}`: {len(entry.faults)}, such as `{first}`.")
            if entry.selection:
                selections[entry.selection].append(f"{configuration} `{name}`")
    lines += [f"- Measured with `{selection}`: {', '.join(names)}." for selection, names in selections.items()]
    return ["## Faults and partial runs", "\n".join(lines)] if lines else []


def _versions(results: Results) -> list[str]:
    builds = _builds(results)
    rows = [
        ["eggshade", build if len(builds) == 1 else f"{build}, for {', '.join(names)}"]
        for build, names in builds.items()
    ]
    if mesa := sorted({one.mesa for column in _by_configuration(results).values() for one in column.values()}):
        rows.append(["Mesa", ", ".join(mesa)])
    return ["## Versions", _table(["Part", "Version"], [*rows, *results.versions.items()], 2)]


def render(results: Results) -> str:
    drivers = [*_instructions(results), *_shares(results), *_losses(results)] if results.drivers() else []
    return "\n\n".join([*drivers, *_other_measures(results), *_caveats(results), *_versions(results)])


def splice(page: str, results: Results) -> str:
    """`page` with the text between its two markers written anew."""
    before, begin, rest = page.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise BenchError(f"the page must hold the line {BEGIN} and then the line {END}")
    return f"{before}{BEGIN}\n\n{render(results)}\n\n{END}{after}"
