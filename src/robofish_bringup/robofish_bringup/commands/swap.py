"""Change the leader of a running robot between two steps. After a refusal the old one goes on."""

import argparse
from pathlib import Path

from robofish_bringup.namespaces import Reach
from robofish_core.options import add_options, given


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("leader", help="a policy file, or the name of a shipped or scripted leader")
    add_options(parser, Reach)


def run(options: argparse.Namespace) -> None:
    from robofish_behavior.leaders import anchored
    from robofish_bringup.ros import remote

    name = remote.swap(Reach.load(overrides=given(options)), anchored(options.leader, Path()))
    print(f"Swapped to {name}")
