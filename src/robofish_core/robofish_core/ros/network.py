"""Keeps ROS traffic on this host, where by default anyone on the network could steer the robot."""

import os
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

from robofish_core.processes import NETWORK_VARIABLE


def init_ros(arguments: list[str] | None = None) -> None:
    """Start rclpy on loopback, or with ROS's own network set-up if ROBOFISH_NETWORK is `lan`.

    Signals are left to the caller, because nothing can be published after rclpy has handled one.
    """
    if os.environ.get(NETWORK_VARIABLE, "").lower() != "lan":
        profile = str(Path(__file__).with_name("loopback.xml"))
        os.environ.pop("ROS_DISCOVERY_SERVER", None)
        os.environ.pop("ROS_STATIC_PEERS", None)
        os.environ.update(
            RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
            ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
        )
        jazzy = os.environ.get("ROS_DISTRO") == "jazzy"
        os.environ[f"FAST{'RTPS' if jazzy else 'DDS'}_DEFAULT_PROFILES_FILE"] = profile
        os.environ["FASTDDS_DEFAULT_PROFILES_FILE"] = profile
    rclpy.init(args=arguments or [], signal_handler_options=SignalHandlerOptions.NO)
