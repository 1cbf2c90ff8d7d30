"""The simulated tank. It takes the options of `robofish sim`, as `name:=value`."""

from robofish_bringup.ros.launching import describe_launch
from robofish_bringup.sim import SimSettings, sim_graph


def generate_launch_description():
    return describe_launch(SimSettings, sim_graph)
