"""From sources to the page, the table and the JSON."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from robofish_core.errors import UserError
from robofish_core.files import refuse_existing
from robofish_core.tracks import State, read_tracks
from robofish_lab.pages.figures import picture
from robofish_lab.pages.page import write_page
from robofish_lab.pages.table import write_csv
from robofish_lab.report import study_figures, trial_figures
from robofish_lab.report.comparison import Comparison, animal_of, exclude_rehearsals
from robofish_lab.report.entries import Entry, enter, read_entries
from robofish_lab.report.methods import DEFINITIONS, method_facts, pooled_facts
from robofish_lab.report.scores import COMPARED, Scored
from robofish_lab.report.trials import find_sources, split_trials

MOST_EVENTS = 200
_LISTED_EVENTS = ("trial_start", "phase", "swap", "fault", "disarmed", "trial_end")


def write_report(
    sources: Sequence[Path],
    page: Path,
    table: Path | None = None,
    run: str | None = None,
    processes: int = 1,
) -> dict[str, Any]:
    """Write the page and the CSV of trials, by default beside it, and return the figures.

    Several `processes` are forked, which is safe only in a program that has started no thread.
    """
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
    trials = []
    if len(found) == 1:
        (source,) = found
        trials = split_trials(source, read_tracks(source, run))
    if len(trials) == 1:
        scored = Scored(trials[0])
        rows, result = [scored.row], scored.row
        _trial_page(scored, page)
    else:
        entries, unread = (enter(trials), []) if trials else read_entries(found, run, processes)
        if not entries:
            raise UserError(unread[0] if unread else f"{sources[0]}: it holds no trial")
        result = _study_page(entries, unread, page, table)
        rows = result["rows"]
    if table:
        write_csv(table, rows)
    return _without_nan(result | {"report": str(page), "csv": table and str(table)})


def _trial_page(scored: Scored, page: Path) -> None:
    trial, figures = scored.trial, {}
    height = trial_figures.timeline_height(scored)
    figures["timeline"] = picture(partial(trial_figures.draw_timeline, scored=scored), height)
    if scored.part.real.any():
        height = 2.3 if scored.part.has_robot else 3.2
        figures["space"] = picture(partial(trial_figures.draw_space, scored=scored), height)
        figures["spread"] = picture(partial(trial_figures.draw_distributions, scored=scored), 1.8)
    events = [event for event in trial.tracks.events if event.kind in _LISTED_EVENTS]
    if len(events) > 1 and events[-2].kind == "trial_end" and not events[-1].detail.get("faulted"):
        events.pop()  # The trial's own stop, which the base cannot tell from a user's.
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
    entries: list[Entry], unread: list[str], page: Path, table: Path | None
) -> dict[str, Any]:
    summaries, studies = [entry.summary for entry in entries], {entry.study for entry in entries}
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
        overviews=[(entry.overview, entry.remarks) for entry in entries],
        unread=unread,
        table=table,
        facts=pooled_facts([entry.facts for entry in entries]),
        definitions=DEFINITIONS,
    )
    return {**counts, "unread": unread, **comparison.as_json(), "rows": rows}


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
