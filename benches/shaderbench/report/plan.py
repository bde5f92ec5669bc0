"""The configurations that the page compares, and what is measured for each."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..measures import MEASURES
from ..measures.bench import HEADLINE_DRIVERS

# The page's main figures first, so that a run cut short has them.
ORDER = (
    *("drivers", "size", "speed", "threads", "scale", "large", "rules"),
    *("valid", "traps", "damage", "explain", "wgsl", "same", "translated", "device"),
)
assert set(ORDER) == set(MEASURES)


@dataclass(frozen=True)
class Configuration:
    title: str  # In Markdown.
    colour: str = ""
    flags: Sequence[str] = ()
    measures: Sequence[str] = ("drivers",)
    drivers: Sequence[str] = HEADLINE_DRIVERS
    matched: bool = False
    peer: bool = False
    aside: bool = False  # It gets a line of its own, and no place in the chart or the tables.


CONFIGURATIONS = {
    "default": Configuration("default", "#0072b2", measures=ORDER),
    "matched": Configuration(
        "matching `--target`",
        "#009e73",
        drivers=[*HEADLINE_DRIVERS, "intel-gen7", "nv50"],
        matched=True,
    ),
    "invariant": Configuration("`--invariant-position`", "#56b4e9", flags=["--invariant-position"]),
    "fast": Configuration("`--float fast`", "#cc79a7", flags=["--float", "fast"]),
    "strict": Configuration("`--float strict`", "#e69f00", flags=["--float", "strict"]),
    "spirv-opt": Configuration("`spirv-opt -O`", "#767676", peer=True),
    "passes": Configuration("passes alone", flags=["--no-builtin-rules"], aside=True),
    "hoist": Configuration("`--hoist-uniforms`", flags=["--hoist-uniforms"], matched=True, aside=True),
}
