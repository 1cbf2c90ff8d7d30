"""The real tank or the virtual rig. It takes the options of `robofish tank`, as `name:=value`."""

from robofish_bringup.ros.launching import describe_launch
from robofish_bringup.tank import TankSettings, tank_graph


def generate_launch_description():
    return describe_launch(TankSettings, tank_graph)
