"""Train and measure the studies of a paper. The same command resumes a run that was stopped."""

import argparse
import json
import os
import sys
from pathlib import Path

from robofish_bringup.thesis.design import ThesisSettings
from robofish_core.options import add_settings, given

RECORD = "reproduction.yaml"


def configure(parser: argparse.ArgumentParser) -> None:
    papers = parser.add_subparsers(metavar="PAPER", required=True)
    summary = "the leadership thesis: rewards, randomization, delay and memory"
    thesis = papers.add_parser("thesis", help=summary, description=__doc__, allow_abbrev=False)
    thesis.set_defaults(reproduce=_thesis)
    thesis.add_argument(
        "--out",
        type=Path,
        default=Path("runs/thesis"),
        metavar="DIR",
        help="the run's folder (default: %(default)s)",
    )
    thesis.add_argument("--quick", action="store_true", help="only try that it runs; learn nothing")
    thesis.add_argument("--json", action="store_true", help="end with the verdicts as a JSON line")
    add_settings(thesis, ThesisSettings)


def run(options: argparse.Namespace) -> None:
    # Each process has one core, and NumPy reads this when it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        options.reproduce(options)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes the run.", file=sys.stderr)
        raise


def _thesis(options: argparse.Namespace) -> None:
    quick = ThesisSettings.presets["quick"] if options.quick else {}
    settings = ThesisSettings.load(options.config, {**quick, **given(options)})

    from robofish_bringup.thesis.claims import judge
    from robofish_bringup.thesis.report import write_report
    from robofish_bringup.thesis.run import own_folder, plan_jobs, run_jobs

    with own_folder(options.out, RECORD):
        jobs = plan_jobs(settings, options.out)
        settings.save(options.out / RECORD)
        results = run_jobs(jobs, min(settings.processes or len(os.sched_getaffinity(0)), len(jobs)))
        claims = judge(results, settings.studies)
        page = write_report(options.out, results, claims, settings)
    for claim in claims:
        print(f"{claim.verdict:<10} {claim.statement}")
    print(f"Wrote {page}", file=sys.stderr)
    if options.json:
        print(json.dumps({"report": str(page), "claims": [claim._asdict() for claim in claims]}))
