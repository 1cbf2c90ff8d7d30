"""Train a policy and write DIR/policy.onnx. The same command resumes a run that was stopped."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from robofish_core.options import add_settings, given
from robofish_train.settings import SETTINGS_FILE, TrainSettings


def configure(parser: argparse.ArgumentParser, kind: type[TrainSettings] = TrainSettings) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run's folder")
    parser.add_argument(
        "--preset",
        type=str.lower,
        choices=kind.presets,
        help="a recipe that --config and options then change",
    )
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    add_settings(parser, kind)


def typed(options: argparse.Namespace) -> dict[str, Any]:
    """The options by dotted name. A budget in steps replaces one in minutes."""
    values = given(options)
    return {**({"minutes": None} if "steps" in values else {}), **values}


def run(options: argparse.Namespace) -> None:
    saved = options.out / SETTINGS_FILE
    config = options.config or (saved if saved.exists() else None)
    settings = TrainSettings.load(config, typed(options), TrainSettings.presets.get(options.preset))

    # Each process has one core, and NumPy reads this when it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from robofish_train.training import train

    try:
        summary = train(settings, options.out)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes the run.", file=sys.stderr)
        raise
    if summary:
        text = "{policy}: a return of {return:.4f} after {steps:,} steps in {seconds:.0f} s"
        print(json.dumps(summary) if options.json else text.format_map(summary))
