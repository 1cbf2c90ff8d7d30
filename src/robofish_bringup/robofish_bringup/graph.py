"""A run as a list of nodes, which both the `robofish` command and the launch files start."""

import json
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from robofish_behavior.settings import ObserverSettings, PolicySettings
from robofish_bringup.namespaces import Reach
from robofish_core.parameters import ros_arguments
from robofish_core.processes import NETWORK_VARIABLE, STARTER_VARIABLE
from robofish_core.settings import Settings
from robofish_driver.settings import MotionSettings
from robofish_lab.console.settings import ConsoleSettings
from robofish_lab.monitor_settings import MonitorSettings
from robofish_lab.settings import RecorderSettings, TrialSettings
from robofish_sim.settings import SchoolSettings

GRACE_SECONDS = 20.0
"""How long a node may take to close its files before it is killed."""


@dataclass(frozen=True)
class NodeSpec:
    name: str
    module: str
    settings: Settings

    def command(self, namespace: str) -> list[str]:
        # -P keeps files in the user's folder from shadowing modules.
        return [sys.executable, "-P", "-m", self.module, *ros_arguments(namespace, self.settings)]


class RunSettings(
    Reach,
    ConsoleSettings,
    RecorderSettings,
    TrialSettings,
    MotionSettings,
    ObserverSettings,
    PolicySettings,
):
    """The settings of the nodes that every run has."""


def behaviour_nodes(run: RunSettings) -> list[NodeSpec]:
    return [
        NodeSpec("policy", "robofish_behavior.ros.policy", run.part(PolicySettings)),
        NodeSpec("observer", "robofish_behavior.ros.observer", run.part(ObserverSettings)),
    ]


def with_common_nodes(run: RunSettings, own: list[NodeSpec], **facts: Any) -> list[NodeSpec]:
    """Add to a graph's `own` nodes those from poses to `cmd_vel`, and those that conduct and watch.

    `facts` are further settings for the trial node to store.
    """
    nodes = [
        *behaviour_nodes(run),
        NodeSpec("motion", "robofish_driver.ros.motion", run.part(MotionSettings)),
        *own,
        NodeSpec("monitor", "robofish_lab.ros.monitor", run.part(MonitorSettings)),
    ]
    if run.record:
        fish = run.fish_model.file if isinstance(run, SchoolSettings) else None
        recorder = run.part(RecorderSettings, fish_file=fish)
        nodes.append(NodeSpec("recorder", "robofish_lab.ros.recorder", recorder))
    if run.console:
        nodes.append(NodeSpec("console", "robofish_lab.ros.console", run.part(ConsoleSettings)))
    names = tuple(node.name for node in nodes)
    trial = run.part(TrialSettings, nodes=names, run_settings=run.model_dump_json(), **facts)
    return [*nodes, NodeSpec("trial", "robofish_lab.ros.trial", trial)]


def node_environment(run: Reach) -> dict[str, str]:
    return {
        STARTER_VARIABLE: str(os.getpid()),
        NETWORK_VARIABLE: run.network,
        # A node's arrays are small, and idle thread pools would only take time from other nodes.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def print_results(lines: Iterable[str], as_json: bool) -> None:
    """Merge the JSON objects that nodes print as they close."""
    merged: dict[str, Any] = {}
    for line in lines:
        if line.startswith("{"):
            merged |= json.loads(line)
    if as_json:
        print(json.dumps(merged))
        return
    for name, value in merged.items():
        shown = round(value, 2) if isinstance(value, float) else "-" if value is None else value
        print(f"{name:<28}{shown}")
