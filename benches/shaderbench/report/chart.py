"""An SVG bar chart of the machine instructions that each configuration saves on each driver."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from xml.sax.saxutils import escape

from ..gpu.drivers import DRIVERS
from .plan import CONFIGURATIONS
from .results import Results

# In pixels.
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 780, 230, 60, 76, 34
BAR, GROUP_GAP = 14, 16


@dataclass(frozen=True)
class Axis:
    """Percentages from `low` to `high`, with a tick at every `step`."""

    low: int
    high: int
    step: int

    @staticmethod
    def covering(values: list[float]) -> "Axis":
        low, high = min([0, *values]), max([1, *values])
        step = next((step for step in (1, 2, 5, 10, 20) if high - low <= 8 * step), 50)
        return Axis(step * math.floor(low / step), step * math.ceil(high / step), step)

    def x(self, percent: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (percent - self.low) / (self.high - self.low)


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def _savings(results: Results, driver: str) -> dict[str, float]:
    """The percentage that each configuration saves."""
    entries = {name: results.get(name, driver) for name, plan in CONFIGURATIONS.items() if not plan.aside}
    return {name: 100 * (1 - entry.figure) for name, entry in entries.items() if entry and not math.isnan(entry.figure)}


def _legend(names: list[str]) -> Iterator[str]:
    x = 16.0
    for name in names:
        title = CONFIGURATIONS[name].title.replace("`", "")
        yield _box(x, 42, 12, 12, CONFIGURATIONS[name].colour)
        yield _text(x + 17, 52, title)
        x += 40 + 6.4 * len(title)


def _grid(axis: Axis, bottom: float) -> Iterator[str]:
    for percent in range(axis.low, axis.high + 1, axis.step):
        yield _box(axis.x(percent) - 0.5, TOP - 6, 1, bottom - TOP + 6, "#e4e4e4" if percent else "#444")
        yield _text(axis.x(percent), bottom + 16, f"{percent}%", 'text-anchor="middle"')


def _group(axis: Axis, top: float, driver: str, savings: dict[str, float]) -> Iterator[str]:
    middle = top + BAR * len(savings) / 2 + 4
    yield _text(LEFT - 12, middle, DRIVERS[driver].description, 'text-anchor="end"')
    for index, (name, percent) in enumerate(savings.items()):
        y, (start, end) = top + BAR * index, sorted((axis.x(0), axis.x(percent)))
        yield _box(start, y + 1, end - start, BAR - 2, CONFIGURATIONS[name].colour)
        yield _text(end + 5, y + BAR - 3, f"{percent:z.1f}%", 'font-size="11"')


def render(results: Results) -> str:
    groups = {driver: _savings(results, driver) for driver in results.drivers()}
    axis = Axis.covering([percent for savings in groups.values() for percent in savings.values()])
    bars, bottom = list[str](), TOP
    for driver, savings in groups.items():
        bars += _group(axis, bottom, driver, savings)
        bottom += BAR * len(savings) + GROUP_GAP
    height = bottom + BOTTOM
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
            'font-family="sans-serif" font-size="12" fill="#222">',
            _box(0, 0, WIDTH, height, "#fff"),
            _text(
                16,
                26,
                "Machine instructions saved after the real driver (more is better)",
                'font-size="15" font-weight="bold"',
            ),
            *_legend([name for name in CONFIGURATIONS if any(name in savings for savings in groups.values())]),
            *_grid(axis, bottom),
            *bars,
            "</svg>\n",
        ]
    )
