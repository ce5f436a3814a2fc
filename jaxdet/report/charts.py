"""Line charts as plain data for a template. Their text is HTML, so it stays legible on a phone."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_MOST_POINTS = 400


class Line(NamedTuple):
    label: str
    style: str
    points: str
    """SVG points in a square of 100."""


class Chart(NamedTuple):
    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]
    """Percent along the axis, and text."""
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    filled: bool


def _ticks(low: float, high: float, whole: bool) -> np.ndarray:
    rough = (high - low) / 5
    steps = 10.0 ** math.floor(math.log10(rough)) * np.array([1, 2, 5, 10])
    step = max(steps[steps >= rough * 0.999][0], 1 if whole else 0)
    return np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step


def _short(value: float) -> str:
    return f"{value / 1000:.4g}k" if 1000 <= abs(value) < 1e7 else f"{value + 0.0:.4g}"


def chart(
    title: str,
    x_label: str,
    series: Mapping[tuple[str, str], tuple[ArrayLike, ArrayLike]],
    *,
    x_range: tuple[float, float] | None = None,
    y_top: float | None = None,
    x_text: Callable[[float], str] = _short,
    filled: bool = False,
) -> Chart:
    """One line for each (label, style), through its x and y values."""
    points = {key: np.column_stack(xy).astype(float) for key, xy in series.items()}  # type: ignore[call-overload]
    points = {key: xy[np.isfinite(xy).all(1)] for key, xy in points.items()}
    every = np.vstack([*points.values()])
    every = every if len(every) else np.zeros((1, 2))
    left, right = x_range or (every[:, 0].min(), every[:, 0].max())
    right = right if right > left else left + max(1, abs(left))
    bottom = min(0, every[:, 1].min())
    top = y_top or max(1.08 * every[:, 1].max(), 0) or 1
    whole_x, whole_y = (every == every.round()).all(0) & (x_range is None, y_top is None)

    def path(xy: np.ndarray) -> str:
        xy = xy[np.linspace(0, len(xy) - 1, min(len(xy), _MOST_POINTS)).round().astype(int)]
        return " ".join(
            f"{100 * (x - left) / (right - left):.2f},{100 * (top - y) / (top - bottom):.2f}" for x, y in xy
        )

    return Chart(
        title,
        x_label,
        [(100 * (x - left) / (right - left), x_text(x)) for x in _ticks(left, right, whole_x)],
        [(100 * (y - bottom) / (top - bottom), _short(y)) for y in _ticks(bottom, top, whole_y)],
        [Line(label, style, path(xy)) for (label, style), xy in points.items()],
        filled,
    )
