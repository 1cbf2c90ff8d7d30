"""Stop and disarm the robot. Without --namespace, every run is stopped."""

import argparse

from robofish_bringup.namespaces import Reach
from robofish_core.options import add_options, given


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, Reach)


def run(options: argparse.Namespace) -> None:
    from robofish_bringup.ros import remote

    for namespace in remote.stop(Reach.load(overrides=given(options))):
        print(f"Stopped {namespace}", flush=True)
