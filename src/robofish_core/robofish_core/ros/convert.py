"""Between messages and plain values.

rclpy does not check fields, and an int or a NumPy scalar in a float field arrives as garbage. So
numbers become Python's own here.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseStamped, TwistStamped
from robofish_msgs.msg import Fish, FishArray
from std_msgs.msg import Header

from robofish_core.arrays import Array

TANK_FRAME = "tank"
ROBOT_FRAME = "base_link"


def time_message(nanoseconds: int) -> Time:
    seconds, rest = divmod(int(nanoseconds), 10**9)
    return Time(sec=seconds, nanosec=rest)


def nanoseconds(stamp: Time) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def header(stamp: int, frame: str = TANK_FRAME) -> Header:
    return Header(stamp=time_message(stamp), frame_id=frame)


def pose_message(pose: Sequence[float] | Array) -> Pose:
    x, y, heading = map(float, pose)
    message = Pose()
    message.position.x, message.position.y = x, y
    half = heading / 2 if math.isfinite(heading) else math.nan
    message.orientation.z, message.orientation.w = math.sin(half), math.cos(half)
    return message


def pose_values(pose: Pose) -> tuple[float, float, float]:
    """(x, y, heading). The heading is NaN if the quaternion is no rotation."""
    q = pose.orientation
    sine, cosine = 2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z
    valid = 0.5 < math.hypot(sine, cosine) < 2
    return pose.position.x, pose.position.y, math.atan2(sine, cosine) if valid else math.nan


def pose_stamped(stamp: int, pose: Sequence[float] | Array) -> PoseStamped:
    return PoseStamped(header=header(stamp), pose=pose_message(pose))


def fish_messages(ids: Iterable[int], poses: Array, states: Array | None = None) -> list[Fish]:
    states = [Fish.MEASURED] * len(poses) if states is None else states
    return [
        Fish(id=int(number), pose=pose_message(pose), state=int(state))
        for number, pose, state in zip(ids, poses, states, strict=True)
    ]


def fish_array(stamp: int, ids: Iterable[int], poses: Array, states: Array = None) -> FishArray:
    return FishArray(header=header(stamp), fish=fish_messages(ids, poses, states))


def fish_poses(fish: Iterable[Fish]) -> Array:
    """The poses as an array [fish, 3]."""
    return np.array([pose_values(one.pose) for one in fish]).reshape(-1, 3)


def twist_stamped(stamp: int, linear: float, angular: float) -> TwistStamped:
    message = TwistStamped(header=header(stamp, ROBOT_FRAME))
    message.twist.linear.x, message.twist.angular.z = float(linear), float(angular)
    return message
