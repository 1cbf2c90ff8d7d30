"""A comparison as a table for the terminal, and as a page of plots."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from robofish_lab.evaluation.summary import aligned
from robofish_lab.pages.figures import GREY, PALETTE, ROBOT, WIDTH, picture
from robofish_lab.pages.page import number, write_page
from robofish_lab.realism.comparison import SPLITS, Comparison
from robofish_lab.realism.measures import EXTREMES, MEASURES, RESTING

SHOWN_SECONDS = 120
_COLOURS = {"Real": "#000000", "Simulated": PALETTE[0]}
_FISH_COLOURS = (PALETTE[0], *PALETTE[2:])


def as_table(figures: Mapping[str, Any]) -> str:
    rows = [
        ("", "distance", "floor", "real 5 / 50 / 95%", "simulated 5 / 50 / 95%"),
        *_rows(figures),
    ]
    rows.append(("Mean", number(figures["distance"], 3), number(figures["floor"], 3), "", ""))
    for name, (title, unit) in EXTREMES.items():
        both = (number(value, 1) for value in figures["extremes"][name].values())
        rows.append((f"{title}, {unit}" if unit else title, "", "", next(both), next(both)))
    return aligned(rows)


def write(
    page: Path, comparison: Comparison, figures: Mapping[str, Any], sources: Sequence[Path]
) -> None:
    write_page(
        page,
        "realism/page.html",
        title=f"Realism of {figures['fish_model']}",
        figures=figures,
        rows=_rows(figures),
        extremes=EXTREMES,
        splits=SPLITS,
        resting=100 * RESTING,
        shown_seconds=SHOWN_SECONDS,
        sources=sources,
        distributions=picture(partial(_distributions, comparison=comparison), 3.7),
        paths=picture(partial(_paths, comparison=comparison), WIDTH / 2 + 0.1),
    )


def _rows(figures: Mapping[str, Any]) -> list[tuple[str, str, str, str, str]]:
    def percentiles(values: Sequence[float] | None) -> str:
        return " / ".join(number(value, 2) for value in values) if values else "–"

    return [
        (
            ", ".join(MEASURES[name]),
            number(found["distance"], 3),
            number(found["floor"], 3),
            percentiles(found["real"]),
            percentiles(found["simulated"]),
        )
        for name, found in figures["measures"].items()
    ]


def _distributions(figure: Figure, comparison: Comparison) -> None:
    *panels, spare = figure.subplots(2, 4, sharey=True).flat
    shares = np.linspace(0, 1, 401)
    for axes, (name, (title, unit)) in zip(panels, MEASURES.items(), strict=True):
        curves = [
            (values[(shares * (len(values) - 1)).astype(int)], colour)
            for values, colour in zip(
                (comparison.real[name], comparison.simulated[name]), _COLOURS.values(), strict=True
            )
            if len(values)
        ]
        for quantiles, colour in curves:
            axes.plot(quantiles, shares, color=colour)
        ends = [quantiles[at] for quantiles, _ in curves for at in (2, -3)]
        if ends and min(ends) < max(ends):
            axes.set_xlim(min(ends), max(ends))
        axes.set(title=f"{title}: {number(comparison.distances.get(name))}", xlabel=unit)
    for axes in panels[::4]:
        axes.set(ylabel="Share below")
    spare.axis("off")
    spare.legend([Line2D([], [], color=c) for c in _COLOURS.values()], _COLOURS, loc="center")


def _paths(figure: Figure, comparison: Comparison) -> None:
    grid = figure.subplots(2, len(comparison.examples), squeeze=False)
    for column, pair in zip(grid.T, comparison.examples, strict=True):
        for axes, recording, title in zip(column, pair, _COLOURS, strict=True):
            shown = slice(-round(SHOWN_SECONDS / recording.period), None)
            if recording.robot is not None:
                axes.plot(*recording.robot[shown, :2].T, color=ROBOT, linewidth=0.4, alpha=0.6)
            axes.set_prop_cycle(color=_FISH_COLOURS)
            axes.plot(
                *recording.fish[shown, : len(_FISH_COLOURS)].transpose(2, 0, 1), linewidth=0.5
            )
            x, y = np.divide(recording.tank.size, 2)
            axes.set(xlim=(-x, x), ylim=(-y, y), xticks=[], yticks=[], aspect=1, title=title)
            axes.spines[:].set(visible=True, color=GREY)
