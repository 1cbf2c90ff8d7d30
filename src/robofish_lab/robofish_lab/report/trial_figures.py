"""The figures of one trial."""

import itertools
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from robofish_core.arrays import Array
from robofish_lab.pages.figures import FISH, GREY, PALETTE, ROBOT
from robofish_lab.report.scores import LONG_GAP, Scored
from robofish_lab.report.signals import percentile, ratio, runs

TRAIL_SECONDS, TRAIL_POINTS = 600.0, 60_000
TIME_BINS = 240
NEAR = 30.0
"""How far the map around the robot reaches, in centimetres."""
MOST_MARKS = 1500
GREEN = PALETTE[2]
TINTS = ("#cfe3f0", "#f6dcc8", "#cdeadf", "#f0dbe8", "#f8ebc8")


def titles() -> Iterator[str]:
    return (f"{letter}\N{EN SPACE}" for letter in "abcdefghijklmnopqrstuvwxyz")


def short(text: str, length: int = 28) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


def trail_seconds(scored: Scored) -> float:
    """How much of the scored time the trajectories show."""
    tracks = scored.part.tracks
    frames = TRAIL_POINTS // max(1, tracks.fish.count + tracks.robots.count)
    return min(TRAIL_SECONDS, float(np.ptp(tracks.time[:frames])) if len(tracks.time) else 0)


def draw_space(figure: Figure, scored: Scored) -> None:
    with_robot = scored.part.has_robot
    panels, letters = figure.subplots(1, 2 + with_robot), titles()
    _trails(panels[0], scored)
    panels[0].set_title(next(letters) + "Trajectories")
    image = draw_map(panels[1], scored.occupancy, scored.extent, scored.unit)
    panels[1].set_title(next(letters) + "Occupancy")
    add_scale(figure, panels[1], image)
    if with_robot:
        add_scale(figure, panels[2], _around_robot(panels[2], scored))
        panels[2].set_title(next(letters) + "Around the robot")


def draw_map(
    axes: Axes, shares: Array, extent: tuple[float, ...], unit: str, most: float | None = None
) -> AxesImage:
    shares = np.nan_to_num(shares)
    # A fish that rests in one cell would leave all others white on a linear scale.
    norm = PowerNorm(0.5, 0, most or shares.max() or 1)
    left, right, bottom, top = extent
    image = axes.imshow(
        shares,
        "Blues",
        norm,
        origin="lower",
        extent=(left, right, bottom, top),
        interpolation="none",
    )
    _frame(axes, extent, unit)
    return image


def add_scale(figure: Figure, axes: Axes, image: AxesImage) -> None:
    bar = figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), ticks=MaxNLocator(4))
    bar.ax.set_title("%", fontweight="normal", fontsize=8, loc="center")


def _frame(axes: Axes, extent: tuple[float, ...], unit: str) -> None:
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.set_aspect("equal")
    axes.spines[:].set_visible(True)
    axes.locator_params(nbins=4, steps=[1, 2.5, 5, 10])


def _trails(axes: Axes, scored: Scored) -> None:
    tracks = scored.part.tracks
    if len(tracks.time):
        tracks = tracks.between(tracks.time[0], tracks.time[0] + trail_seconds(scored))
    fish_colors = [c for c in PALETTE if c != ROBOT or not tracks.robots.count]
    width = 0.35 if tracks.duration > 120 else 0.6
    for bodies, colors in ((tracks.robots, [ROBOT]), (tracks.fish, fish_colors)):
        real = tracks.steps(bodies)
        for column, color in zip(range(bodies.count), itertools.cycle(colors)):
            breaks = np.flatnonzero(~real[:, column]) + 1
            x, y = np.insert(bodies.poses[:, column, :2], breaks, np.nan, axis=0).T * scored.scale
            axes.plot(x, y, color=color, linewidth=width, alpha=0.8, rasterized=True)
    _frame(axes, scored.extent, scored.unit)


def _around_robot(axes: Axes, scored: Scored) -> AxesImage:
    part = scored.part
    x, y = np.moveaxis(part.tracks.fish.poses[:-1, :, :2] - part.robot[:, None, :2], -1, 0) * 100
    cosine, sine = np.cos(part.robot[:, 2:]), np.sin(part.robot[:, 2:])
    known = part.real & ~np.isnan(cosine)
    ahead, right = (x * cosine + y * sine)[known], (x * sine - y * cosine)[known]
    counts, _, _ = np.histogram2d(ahead, right, 24, [(-NEAR, NEAR)] * 2)
    image = draw_map(axes, 100 * ratio(counts, known.sum()), (-NEAR, NEAR, -NEAR, NEAR), "cm")
    axes.plot(0, 0, marker=[(0, 2), (-1, -1.4), (1, -1.4), (0, 2)], color=ROBOT, markersize=9)
    axes.set(xlabel="to its right (cm)", ylabel="ahead (cm)")
    return image


def _curves(scored: Scored) -> list[tuple[str, list[tuple[str, str, Array]]]]:
    """Each panel over time: its label, and its curves' names, colours and values."""
    whole, unit = scored.whole, scored.unit
    panels = []
    if not np.isnan(whole.distance).all():
        label = "Distance" if whole.has_robot else "Neighbour"
        panels.append((f"{label} ({unit})", [("", FISH, whole.distance)]))
    speeds = [("fish", FISH, whole.fish_speed)]
    if whole.has_robot:
        chance = np.full(len(whole.seconds), np.nan)
        first = np.searchsorted(whole.tracks.time, scored.start)
        chance[first : first + len(scored.part.seconds)] = scored.part.chance_follow
        follow = [("robot shifted", GREY, chance), ("follow", FISH, whole.follow)]
        panels.append(("Follow (cm/s)", follow))
        speeds.insert(0, ("robot", ROBOT, whole.robot_speed))
    return [*panels, (f"Speed ({unit}/s)", speeds)]


def bin_seconds(scored: Scored) -> float:
    duration = scored.trial.tracks.duration
    least = max(duration / TIME_BINS, min(1.0, duration / 20), 3 * scored.trial.tracks.interval)
    steps = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600)
    return next((step for step in steps if step >= least), max(1.0, least))


def timeline_height(scored: Scored) -> float:
    return 0.5 + 1.05 * len(_curves(scored)) + 0.17 * len(_lanes(scored))


def draw_timeline(figure: Figure, scored: Scored) -> None:
    curves, lanes = _curves(scored), _lanes(scored)
    heights = [0.17 * len(lanes)] + [1.0] * len(curves)
    strip, *panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_lanes(strip, scored, lanes)
    for axes, (label, lines) in zip(panels, curves, strict=True):
        _over_time(axes, scored, label, lines)
        if len(lines) > 1:
            low, high = axes.get_ylim()
            axes.set_ylim(low, high + (high - low) / 10)
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.9), ncols=2, borderpad=0)
    panels[-1].set_xlabel(f"Time ({_time_unit(scored)[0]})")
    figure.align_ylabels(panels)


def draw_overview(figure: Figure, scored: Scored) -> None:
    """One strip for each trial of a study, placed by hand because there may be many."""
    trails, occupancy = (figure.add_axes((left, 0.14, 0.2, 0.8)) for left in (0.005, 0.215))
    _trails(trails, scored)
    draw_map(occupancy, scored.occupancy, scored.extent, scored.unit)
    for axes in (trails, occupancy):
        axes.set(xticks=[], yticks=[], xlabel="", ylabel="")
    for bottom, (label, lines) in zip((0.6, 0.2), _curves(scored), strict=False):
        axes = figure.add_axes((0.52, bottom, 0.47, 0.34))
        _over_time(axes, scored, label.replace(" (", "\n("), lines)
        axes.tick_params(labelbottom=False)
    axes.tick_params(labelbottom=True)
    axes.set_xlabel(f"Time ({_time_unit(scored)[0]})", labelpad=1)


def _time_unit(scored: Scored) -> tuple[str, float]:
    return ("min", 60.0) if scored.trial.tracks.duration > 300 else ("s", 1.0)


def _over_time(axes: Axes, scored: Scored, label: str, lines: list[tuple[str, str, Array]]) -> None:
    first, last = scored.trial.tracks.time[[0, -1]]
    step, unit = bin_seconds(scored), _time_unit(scored)[1]
    edges = np.arange(first, last + step, step)
    for name, color, values in lines:
        total, known = scored.whole.sums(values, edges)
        means = np.where(known > step / 10, ratio(total, known), np.nan) * scored.scale
        axes.plot((edges[:-1] + step / 2) / unit, means, color=color, label=name, linewidth=0.9)
    for start, end in ((first, min(scored.start, last)), (min(scored.end, last), last)):
        if end > start:
            axes.axvspan(start / unit, end / unit, color="#eef0f2", linewidth=0, zorder=0)
    swaps = [start / unit for _, start, _ in scored.trial.spells("leader", "policy")[1:]]
    across = axes.get_xaxis_transform()
    axes.vlines(swaps[:MOST_MARKS], 0, 1, "black", ":", linewidth=0.7, transform=across)
    axes.axhline(0, color=GREY, linewidth=0.4, zorder=1)
    axes.set(ylabel=label, xlim=(first / unit, max(last, first + step) / unit))
    axes.locator_params(axis="y", nbins=4)


def _lanes(scored: Scored) -> list[tuple[str, str, Array]]:
    """The rows above the curves: a label, and either named spells or a colour and spans."""
    trial, commands = scored.trial, scored.trial.tracks.commands
    named = {
        "Phase": trial.tracks.phases() or trial.spells("state", "state"),
        "Leader": trial.spells("leader", "policy"),
    }
    lanes: list[tuple[str, str, Array]] = [(k, "", spells) for k, spells in named.items() if spells]
    if scored.goal_times is not None:
        lanes.append(("Goals", GREEN, np.repeat(scored.goal_times, 2).reshape(-1, 2)))
    if scored.whole.has_robot:
        lanes.append(("Follow bouts", FISH, scored.part.bouts))
    gaps = np.vstack([np.empty((0, 2)), *scored.whole.gaps])
    lanes.append((f"Gaps > {LONG_GAP:g} s", GREY, gaps[gaps[:, 1] - gaps[:, 0] > LONG_GAP]))
    if commands is not None:
        lanes.append(("Wall guard", PALETTE[4], commands.time[runs(commands.guarded) - (0, 1)]))
    if faults := trial.events("fault"):
        lanes.append(("Faults", "#c00000", np.array([[fault.time] * 2 for fault in faults])))
    return lanes


def _draw_lanes(axes: Axes, scored: Scored, lanes: list[tuple[str, str, Array]]) -> None:
    tracks, unit = scored.trial.tracks, _time_unit(scored)[1]
    duration = tracks.duration or 1.0
    for row, (_, color, spans) in enumerate(lanes):
        band = row - 0.4, 0.8
        if color:
            axes.axhline(row, color="#dde2e7", linewidth=0.5, zorder=0)
            # On a grid as fine as the print, the number of shapes stays small however many spans.
            cells = ((spans - tracks.time[0]) / duration * MOST_MARKS).clip(0, MOST_MARKS - 2)
            depth = np.zeros(MOST_MARKS + 1, int)
            np.add.at(depth, np.add(cells.astype(int), (0, 2)), np.tile((1, -1), (len(cells), 1)))
            marks = tracks.time[0] + runs(depth.cumsum() > 0) * duration / MOST_MARKS
            bars = [(a / unit, (b - a) / unit) for a, b in marks]
            axes.broken_barh(bars, band, color=color, linewidth=0)
            continue
        spells = spans[:MOST_MARKS]
        tints = dict(zip(dict.fromkeys(name for name, _, _ in spells), itertools.cycle(TINTS)))
        bars = [(start / unit, (end - start) / unit) for _, start, end in spells]
        axes.broken_barh(bars, band, color=[tints[name] for name, _, _ in spells], linewidth=0)
        for name, start, end in spells:
            if (room := int(125 * (end - start) / duration)) >= min(len(name), 6):
                middle = (start + end) / 2 / unit
                axes.text(middle, row, short(name, room), ha="center", va="center", fontsize=6.5)
    axes.set_yticks(range(len(lanes)), [label for label, _, _ in lanes], fontsize=7)
    axes.set_ylim(len(lanes) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_distributions(figure: Figure, scored: Scored) -> None:
    part, letters = scored.part, titles()
    speeds = [("fish", FISH, part.fish_speeds.ravel() * scored.scale)]
    if part.has_robot:
        speeds.append(("robot", ROBOT, part.robot_speed * scored.scale))
    gaps = np.diff(np.vstack([np.empty((0, 2)), *part.gaps])).ravel()
    apart = np.empty(0) if part.has_robot else part.distance * scored.scale
    others = [
        ("Follow bouts", "Duration (s)", FISH, np.diff(part.bouts).ravel()),
        ("Neighbour", f"Distance ({scored.unit})", FISH, apart[np.isfinite(apart)]),
        ("Gaps", "Duration (s)", GREY, gaps),
        ("Loop latency", "Capture to command (ms)", GREEN, scored.latencies),
    ]
    others = [panel for panel in others if len(panel[3])]
    panels = figure.subplots(1, max(2, 1 + len(others)))
    top = np.nanmax([1e-9, *(percentile(values, 99.5) for _, _, values in speeds)])
    for name, color, values in speeds:
        counts, edges = np.histogram(values[np.isfinite(values)], 30, (0, top * 1.05))
        shares = np.nan_to_num(100 * ratio(counts, np.isfinite(values).sum()))
        panels[0].stairs(shares, edges, color=color, label=name)
    panels[0].set(title=next(letters) + "Speed", xlabel=f"{scored.unit}/s", ylabel="% of the time")
    panels[0].legend(handlelength=1)
    for axes, (title, label, color, values) in zip(panels[1:], others, strict=False):
        counts, edges = np.histogram(values, 24, (0, max(values.max(), 1e-3) * 1.05))
        axes.stairs(counts, edges, color=color, fill=True)
        axes.set(title=next(letters) + title, xlabel=label, ylabel="Count")
        if counts.max() > 100 and color != FISH:  # The rare long ones are what matters.
            axes.set_yscale("log")
            axes.set_ylim(bottom=0.5)
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.minorticks_off()
        else:
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    if not others:
        panels[1].set_visible(False)
