"""The settings of the motion node, the serial driver and the robot's calibration."""

from robofish_core.common import InTank, NodeSettings, WithRobot


class MotionSettings(NodeSettings, InTank, WithRobot):
    """The guard has no settings of its own: it follows the tank and the robot's profile."""
