"""The true state as one flat array, scaled to about ±1."""

from typing import Any

from robofish_core.arrays import Array
from robofish_core.common import Tank
from robofish_core.goal import Goal
from robofish_sim.world import World

_NEAR = 0.25
"""The distance at which a fish and the robot usually interact, in metres."""


def hidden_state(world: World, goal: Goal, tank: Tank, xp: Any) -> Array:
    """The robot's features, then each fish's, which are zeros where a tank has fewer fish.

    Tank coordinates are turned so that the goal is always the upper right corner.
    """
    robot, school, side = world.robot, world.school, goal.side
    batch = len(side)

    def in_tank(pose: Array) -> list[Array]:
        x, y, heading = pose[0] * (2 / tank.width), pose[1] * (2 / tank.height), pose[2]
        return [side * x, side * y, side * xp.cos(heading), side * xp.sin(heading)]

    own, fish, zones = robot.pose.T, school.poses.swapaxes(0, 2), school.zones.swapaxes(0, 2)
    x, y = (fish[0] - own[0]) / _NEAR, (fish[1] - own[1]) / _NEAR
    distance = xp.sqrt(x * x + y * y)
    direction = xp.atan2(y, x)
    angles = xp.stack((direction - own[2], direction - fish[2], fish[2] - own[2]))
    each_fish = xp.concat(
        (
            xp.stack([*in_tank(fish), distance - 1, xp.ones_like(distance)]),
            xp.cos(angles),
            xp.sin(angles),
            zones / _NEAR,
            xp.tanh(4 * (distance - zones / _NEAR)),
            school.hidden().swapaxes(0, 2),
        )
    )
    each_fish = (each_fish * school.present.T).swapaxes(0, 1)
    rows = (
        xp.stack([*in_tank(own), robot.delay / 0.15 - 1, robot.lag / 0.125 - 1]),
        (robot.gains - 1) / 0.15,
        robot.velocity / robot.limits,
        (robot.commands / robot.limits).reshape(-1, batch),
        each_fish.reshape(-1, batch),
    )
    return xp.concat(rows).T
