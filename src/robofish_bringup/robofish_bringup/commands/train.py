"""Train a policy and write DIR/policy.onnx. The same command resumes a run that was stopped."""

import argparse
import json
from pathlib import Path

from robofish_core.options import add_settings, given
from robofish_train.settings import SETTINGS_FILE, TrainSettings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run's folder")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    add_settings(parser, TrainSettings)


def run(options: argparse.Namespace) -> None:
    saved = options.out / SETTINGS_FILE
    settings = TrainSettings.load(
        options.config or (saved if saved.exists() else None), given(options)
    )

    from robofish_train.training import train

    if summary := train(settings, options.out):
        print(json.dumps(summary))
