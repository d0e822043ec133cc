"""Line charts as inline SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT = 480, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 462, 26, 272


class Axis(NamedTuple):
    """An axis whose ticks are evenly spaced on the page. Values beyond its ends are drawn at them."""

    title: str
    ticks: Sequence[float]
    is_log: bool = False

    def share(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        return math.log(value / low) / math.log(high / low) if self.is_log else (value - low) / (high - low)


def log_axis(title: str, values: Sequence[float]) -> Axis:
    """The powers of ten that enclose the positive values."""
    positive = [value for value in values if value > 0] or [1]
    low, high = math.floor(math.log10(min(positive))), math.ceil(math.log10(max(positive)))
    return Axis(title, [10.0**power for power in range(low, max(high, low + 1) + 1)], is_log=True)


def chart(title: str, x: Axis, y: Axis, series: Mapping[str, Points], *, dots: bool = False, guide: Points = ()) -> str:
    def place(point: tuple[float, float]) -> tuple[str, str]:
        return f"{_across(x, point[0]):.1f}", f"{_down(y, point[1]):.1f}"

    def line(points: Points, style: str) -> str:
        return f'<polyline class="{style}" points="{" ".join(",".join(place(point)) for point in points)}"/>'

    shapes = [*_grid(x, y), line(guide, "guide")]
    for index, (name, points) in enumerate(series.items()):
        shapes.append(f'<g class="series{index}">{line(points, "curve")}')
        if dots or len(points) == 1:
            shapes += ['<circle cx="{}" cy="{}" r="3.5"/>'.format(*place(point)) for point in points]
        if len(series) > 1:
            left = _LEFT + 135 * index
            shapes.append(f'<circle cx="{left + 4}" cy="10" r="4"/><text x="{left + 13}" y="14">{escape(name)}</text>')
        shapes.append("</g>")
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">{"".join(shapes)}</svg>'


def _across(axis: Axis, value: float) -> float:
    return _LEFT + (_RIGHT - _LEFT) * axis.share(value)


def _down(axis: Axis, value: float) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * axis.share(value)


def _grid(x: Axis, y: Axis) -> Iterator[str]:
    for tick in x.ticks:
        at = f"{_across(x, tick):.1f}"
        yield f'<path class="grid" d="M{at} {_TOP}V{_BOTTOM}"/>'
        yield f'<text x="{at}" y="{_BOTTOM + 17}" text-anchor="middle">{_number(tick)}</text>'
    for tick in y.ticks:
        at = f"{_down(y, tick):.1f}"
        yield f'<path class="grid" d="M{_LEFT} {at}H{_RIGHT}"/>'
        yield f'<text x="{_LEFT - 7}" y="{at}" dy="4" text-anchor="end">{_number(tick)}</text>'
    yield f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 8}" text-anchor="middle">{escape(x.title)}</text>'
    upright = f"translate(12 {(_TOP + _BOTTOM) // 2}) rotate(-90)"
    yield f'<text transform="{upright}" text-anchor="middle">{escape(y.title)}</text>'


def _number(tick: float) -> str:
    return f"{tick / 1000:g}k" if tick >= 1000 else f"{tick:g}"
