"""The figures that compare treatments."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robofish_core.arrays import Array
from robofish_core.statistics import mean_interval
from robofish_lab.pages.figures import GREY, PALETTE
from robofish_lab.report.comparison import Comparison, Summary, Treatment
from robofish_lab.report.scores import Measure
from robofish_lab.report.signals import ratio
from robofish_lab.report.trial_figures import add_scale, draw_map, short, titles

MOST_TREATMENTS = 12
"""Figures show this many treatments at most. Tables show all."""
COURSE_BINS = 12
_NOT_DRAWN = ("follow_shifted_cm_s", "follow_excess_cm_s", "robot_speed_cm_s")


def _shown(comparison: Comparison) -> list[tuple[Treatment, str]]:
    treatments = comparison.compared[:MOST_TREATMENTS]
    return [(one, PALETTE[index % len(PALETTE)]) for index, one in enumerate(treatments)]


def _drawn(comparison: Comparison) -> list[Measure]:
    return [measure for measure in comparison.measures if measure.key not in _NOT_DRAWN][:6]


def scores_height(comparison: Comparison) -> float:
    return math.ceil(len(_drawn(comparison)) / 3) * (0.8 + 0.33 * len(_shown(comparison)))


def draw_scores(figure: Figure, comparison: Comparison) -> None:
    measures, shown = _drawn(comparison), _shown(comparison)
    columns = 2 if len(measures) == 4 else min(3, len(measures))
    panels = figure.subplots(
        math.ceil(len(measures) / columns), columns, sharey=True, squeeze=False
    )
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.06)
    for axes in panels.flat[len(measures) :]:
        axes.set_visible(False)
    for axes, measure, letter in zip(panels.flat, measures, titles(), strict=False):
        for row, (treatment, color) in enumerate(shown):
            _animals(axes, row, list(treatment.values(measure.key).values()), color)
            if measure.key == "follow_cm_s":
                shifted = treatment.estimate("follow_shifted_cm_s").mean
                axes.plot(shifted, row + 0.17, "D", color=GREY, markersize=3.5, fillstyle="none")
        axes.set(title=letter + measure.label, xlabel=measure.unit, ylim=(len(shown) - 0.5, -0.5))
        values = [value for one, _ in shown for value in one.values(measure.key).values()]
        axes.set_xlim(_limits(axes.get_xlim(), values + [0] * (measure.key == "follow_cm_s")))
        axes.locator_params(axis="x", nbins=5)
        axes.tick_params(axis="y", length=0)
    labels = [f"{short(one.name, 20)} ({len(one.animals)})" for one, _ in shown]
    panels[0, 0].set_yticks(range(len(shown)), labels)


def _limits(automatic: tuple[float, float], values: Array) -> tuple[float, float]:
    """The interval of two animals is so wide that it would squeeze all values into a point."""
    known = np.ravel(values)[np.isfinite(values).ravel()]
    if not (len(known) and (span := np.ptp(known))):
        return automatic
    return max(automatic[0], known.min() - 1.5 * span), min(automatic[1], known.max() + 1.5 * span)


def _animals(axes: Axes, row: int, values: list[float], color: str) -> None:
    # The golden ratio spreads any number of dots evenly, and the same way in every panel.
    heights = row - 0.28 + 0.26 * (np.arange(len(values)) * 0.618 % 1)
    axes.plot(values, heights, "o", color=color, markersize=3.2, markeredgewidth=0, alpha=0.55)
    estimate = mean_interval(values)
    axes.plot([estimate.low, estimate.high], [row + 0.17] * 2, color=color, linewidth=1.5)
    axes.plot(estimate.mean, row + 0.17, "o", color=color, markersize=5)


def _coursed(comparison: Comparison) -> list[Measure]:
    keys = {key for one, _ in _shown(comparison) for t in one.included for key in t.courses}
    return [measure for measure in comparison.measures if measure.key in keys][:3]


def draw_courses(figure: Figure, comparison: Comparison) -> None:
    measures, shown = _coursed(comparison), _shown(comparison)
    lengths = [trial.row["duration_s"] for treatment, _ in shown for trial in treatment.included]
    step = math.ceil(np.median(lengths) / COURSE_BINS - 0.05) or 1
    edges = np.arange(max(1, round(np.median(lengths) / step)) + 1) * step
    name, unit = ("min", 60) if edges[-1] > 300 else ("s", 1)
    middles = (edges[:-1] + step / 2) / unit
    panels = figure.subplots(1, len(measures), squeeze=False)[0] if measures else []
    lines = {}
    for axes, measure, letter in zip(panels, measures, titles(), strict=False):
        values: list[Array] = []
        for treatment, color in shown:
            animals = treatment.by_animal(partial(_course, key=measure.key, edges=edges))
            values += animals.values()
            estimates = [mean_interval(bin_) for bin_ in np.transpose(list(animals.values()))]
            mean, margin = np.array([(one.mean, one.margin) for one in estimates]).T
            (lines[treatment.name],) = axes.plot(middles, mean, color=color)
            axes.fill_between(middles, mean - margin, mean + margin, color=color, alpha=0.15, lw=0)
        axes.set(title=letter + measure.label, ylabel=measure.unit, xlabel=f"Scored time ({name})")
        axes.set(xlim=(0, edges[-1] / unit), ylim=_limits(axes.get_ylim(), values))
    # A name that begins with an underscore would be left out of the legend.
    names = [" " + short(name, 24) for name in lines]
    figure.legend(lines.values(), names, loc="outside lower center", ncols=4)


def _course(trial: Summary, key: str, edges: Array) -> Array:
    sums = trial.courses.get(key, np.zeros((2, 0)))
    running = np.cumsum(np.pad(sums, ((0, 0), (1, 0))), axis=1)
    return ratio(*np.diff(running[:, edges.clip(max=sums.shape[1])]))


def maps_height(comparison: Comparison) -> float:
    return 2.1 * math.ceil(len(_shown(comparison)) / 4)


def draw_maps(figure: Figure, comparison: Comparison) -> None:
    shown = [treatment for treatment, _ in _shown(comparison)]
    maps = [np.mean(list(one.by_animal(lambda t: t.occupancy).values()), axis=0) for one in shown]
    columns = min(4, len(shown))
    panels = figure.subplots(math.ceil(len(shown) / 4), columns, squeeze=False).ravel()
    for axes in panels[len(shown) :]:
        axes.set_visible(False)
    for axes, treatment, shares, letter in zip(panels, shown, maps, titles(), strict=False):
        frames = {(trial.extent, trial.unit) for trial in treatment.included}
        extent, unit = frames.pop() if len(frames) == 1 else ((0, 100, 0, 100), "% of the tank")
        image = draw_map(axes, shares, extent, unit, float(np.max(maps)))
        axes.set_title(letter + short(treatment.name, 18))
    add_scale(figure, axes, image)
