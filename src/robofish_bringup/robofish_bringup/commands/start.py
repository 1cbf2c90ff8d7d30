"""Arm the robot of a running tank and start a trial. A refusal says why."""

import argparse

from robofish_bringup.namespaces import Reach
from robofish_core.options import add_options, given


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Reach)


def run(options: argparse.Namespace) -> None:
    from robofish_bringup.ros import remote

    print(remote.start(Reach.load(overrides=given(options))))
