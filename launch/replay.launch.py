"""A replay of `source:=FILE`. It takes the options of `robofish replay`, as `name:=value`."""

from robofish_bringup.replay import ReplaySettings, replay_graph
from robofish_bringup.ros.launching import describe_launch


def generate_launch_description():
    return describe_launch(ReplaySettings, replay_graph)
