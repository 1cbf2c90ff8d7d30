"""From sources to the page, the table and the JSON."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from tqdm import tqdm

from robofish_core.errors import UserError
from robofish_core.files import refuse_existing
from robofish_core.tracks import State, read_tracks
from robofish_lab.pages.figures import picture
from robofish_lab.pages.page import write_page
from robofish_lab.pages.table import write_csv
from robofish_lab.report import study_figures, trial_figures
from robofish_lab.report.comparison import Comparison, Summary, animal_of, exclude_rehearsals
from robofish_lab.report.methods import DEFINITIONS, method_facts, pooled_facts
from robofish_lab.report.scores import COMPARED, Scored
from robofish_lab.report.trials import find_sources, split_trials

MOST_OVERVIEWS = 200
MOST_EVENTS = 200
_LISTED_EVENTS = ("trial_start", "phase", "swap", "fault", "disarmed", "trial_end")


def write_report(
    sources: Sequence[Path], page: Path, table: Path | None = None, run: str | None = None
) -> dict[str, Any]:
    """Write the page and the CSV of trials, by default beside it, and return the figures."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{page}: the report's name must end in .html")
    if table and table.suffix.lower() != ".csv":
        raise UserError(f"{table}: the table's name must end in .csv")
    refuse_existing(page)
    found = find_sources(sources)
    # The page of tracks.csv may well be called tracks.html, and one trial can do without a table.
    beside = page.with_suffix(".csv")
    if table := table or (None if len(found) == 1 and beside.exists() else beside):
        refuse_existing(table)
    unread: list[str] = []
    trials = _read(found, run, unread)
    first = list(itertools.islice(trials, 2))
    if not first:
        raise UserError(unread[0] if unread else f"{sources[0]}: it holds no trial")
    if len(first) == 1 and not unread:
        rows, result = [first[0].row], first[0].row
        _trial_page(first.pop(), page)
    else:
        result = _study_page(itertools.chain(_emptying(first), trials), unread, page, table)
        rows = result["rows"]
    if table:
        write_csv(table, rows)
    return _without_nan(result | {"report": str(page), "csv": table and str(table)})


def _read(found: dict[Path, bool], run: str | None, unread: list[str]) -> Iterator[Scored]:
    """A file that was only found in a folder may be anything, so it is listed if it is no trial."""
    seen: set[tuple[Any, Any]] = set()
    for source in tqdm(found, "reading", unit="file", delay=2, leave=False, disable=None):
        try:
            for trial in split_trials(source, read_tracks(source, run)):
                # An export or a recovered copy keeps its recording's id.
                identity = str(trial.fact("id") or source), trial.fact("part")
                if identity in seen:
                    unread.append(f"{source}: a copy of a trial that is counted already")
                    continue
                seen.add(identity)
                yield Scored(trial)
        except UserError as error:
            if found[source]:
                raise
            unread.append(str(error))


def _emptying(trials: list[Scored]) -> Iterator[Scored]:
    while trials:
        yield trials.pop(0)


def _trial_page(scored: Scored, page: Path) -> None:
    trial, figures = scored.trial, {}
    height = trial_figures.timeline_height(scored)
    figures["timeline"] = picture(partial(trial_figures.draw_timeline, scored=scored), height)
    if scored.part.real.any():
        height = 2.3 if scored.part.has_robot else 3.2
        figures["space"] = picture(partial(trial_figures.draw_space, scored=scored), height)
        figures["spread"] = picture(partial(trial_figures.draw_distributions, scored=scored), 1.8)
    events = [event for event in trial.tracks.events if event.kind in _LISTED_EVENTS]
    settings = trial.fact("settings")
    write_page(
        page,
        "report/trial.html",
        title=trial.subject or trial.name,
        trial=trial,
        scored=scored,
        row=scored.row,
        measures=[m for m in COMPARED if _without_nan(scored.row.get(m.key)) is not None],
        figures=figures,
        trail_seconds=trial_figures.trail_seconds(scored),
        bin_seconds=trial_figures.bin_seconds(scored),
        states=[state.name.capitalize() for state in State],
        events=events[:MOST_EVENTS],
        more_events=len(events) - MOST_EVENTS,
        facts=method_facts(scored),
        settings=settings and yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        definitions=DEFINITIONS,
    )


def _study_page(
    trials: Iterator[Scored], unread: list[str], page: Path, table: Path | None
) -> dict[str, Any]:
    summaries, facts, studies = [], [], set()
    overviews: list[tuple[str, Sequence[str]]] = []
    for scored in trials:
        summaries.append(Summary.of(scored))
        facts.append(method_facts(scored))
        studies.add(str(scored.trial.fact("study", "name") or ""))
        draw = partial(trial_figures.draw_overview, scored=scored)
        drawn = picture(draw, 1.8, fit=False, dpi=170) if len(overviews) < MOST_OVERVIEWS else ""
        overviews.append((drawn, scored.trial.tracks.remarks))
    exclude_rehearsals(summaries)
    comparison, figures = Comparison(summaries), {}
    if comparison.measures:
        for name, plot, height in (
            ("scores", study_figures.draw_scores, study_figures.scores_height(comparison)),
            ("courses", study_figures.draw_courses, 2.2),
            ("maps", study_figures.draw_maps, study_figures.maps_height(comparison)),
        ):
            figures[name] = picture(partial(plot, comparison=comparison), height)
    rows = [summary.row for summary in summaries]
    included = [row for row in rows if row["included"]]
    counts = {
        "trials": len(rows),
        "included": len(included),
        "excluded": len(rows) - len(included),
        "animals": len({animal_of(row) for row in included}),
        **{
            key: sum(known) if (known := [r[key] for r in rows if r[key] is not None]) else None
            for key in ("gaps", "long_gaps", "faults", "guard_interventions")
        },
    }
    write_page(
        page,
        "report/study.html",
        title=(len(studies) == 1 and studies.pop()) or f"{len(rows)} trials",
        counts=counts,
        rows=rows,
        comparison=comparison,
        figures=figures,
        overviews=overviews,
        unread=unread,
        table=table,
        facts=pooled_facts(facts),
        definitions=DEFINITIONS,
    )
    return {**counts, "unread": unread, **comparison.as_json(), "rows": rows}


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
