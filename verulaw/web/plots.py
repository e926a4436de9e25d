"""The geometry of line plots. The template `plots.html` draws them as SVG."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from verulaw.store.metrics import Judge, PassAtK, Timing

WIDTH, HEIGHT = 440, 250
LEFT, RIGHT, TOP, BOTTOM = 56, WIDTH - 18, 12, HEIGHT - 42  # the rest is for the axes' labels
MAX_TICKS = 5  # more labels would overlap in a narrow viewport

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    title: str
    step: float
    step_count: int
    label: Callable[[float], str] = "{:,g}".format

    def convert_to_pixel(self, value: float, start: int, end: int) -> float:
        return round(start + (end - start) * value / (self.step * self.step_count), 1)

    def get_ticks(self, start: int, end: int) -> list[tuple[float, str]]:
        values = (self.step * index for index in range(self.step_count + 1))
        return [(self.convert_to_pixel(value, start, end), self.label(value)) for value in values]


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Mapping[str, Sequence[Point]]
    dots: bool = True
    diagonal: bool = False

    def convert_to_pixels(self, point: Point) -> Point:
        return self.x.convert_to_pixel(point[0], LEFT, RIGHT), self.y.convert_to_pixel(point[1], BOTTOM, TOP)


def build_axis(title: str, maximum: float, *, is_integer: bool = False) -> Axis:
    """Return an axis from zero to at least `maximum`, with a round step."""
    minimum_step = max(maximum / MAX_TICKS, 1 if is_integer else 0.001)
    power = 10.0 ** floor(log10(minimum_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= minimum_step)
    return Axis(title, step, max(1, ceil(maximum / step)))


def _build_percent_axis(title: str) -> Axis:
    return Axis(title, 0.25, 4, "{:.0%}".format)


def build_pass_plot(rows: Sequence[PassAtK]) -> Plot:
    series = {
        "raw samples": [(row.k, row.raw) for row in rows],
        "after repair": [(row.k, row.repaired) for row in rows],
    }
    return Plot(
        build_axis("k, samples drawn", rows[-1].k, is_integer=True), _build_percent_axis("chance of a proof"), series
    )


def build_calibration_plot(judge: Judge) -> Plot:
    series = {"judge": [(bin_.belief, bin_.correct) for bin_ in judge.calibration]}
    return Plot(
        _build_percent_axis("the judge's probability of Yes"),
        _build_percent_axis("share that verified"),
        series,
        diagonal=True,
    )


def build_time_plot(timings: Mapping[str, Timing]) -> Plot:
    x = build_axis("seconds per target", max(timing.curve[-1][0] for timing in timings.values()))
    y = build_axis("targets proved", max(timing.curve[-1][1] for timing in timings.values()), is_integer=True)
    series = {name: _build_step_curve(timing.curve, x.step * x.step_count) for name, timing in timings.items()}
    return Plot(x, y, series, dots=False)


def _build_step_curve(curve: Sequence[Point], end: float) -> list[Point]:
    points: list[Point] = [(0, 0)]
    for x, y in curve:
        points += [(x, points[-1][1]), (x, y)]
    return [*points, (end, points[-1][1])]
