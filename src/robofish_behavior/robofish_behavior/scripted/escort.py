"""The escort: it keeps ahead of the fish on their way to the goal."""

import numpy as np

from robofish_behavior.leader import Observation
from robofish_behavior.scripted.base import (
    MOST_SPEED,
    Script,
    keep,
    nearest_fish,
    point,
    recall,
    unit,
)
from robofish_core.geometry import wrap_angle
from robofish_core.settings import Settings, setting


class EscortArguments(Settings):
    ahead: float = setting(0.2, "how far from the fish towards the goal it aims", "m", ge=0, le=2)
    personal_space: float = setting(0.09, "a fish nearer than this pushes it", "m", ge=0, le=2)
    push: float = setting(4.0, "how hard", ge=0, le=100)
    turn_gain: float = setting(0.35, "the share of the bearing turned each step", gt=0, le=2)
    speed_gain: float = setting(2.5, "the speed per distance to its aim", "1/s", gt=0, le=100)
    wall_distance: float = setting(0.08, "how far from the walls it aims", "m", ge=0.03, le=0.15)


class Escort(Script[EscortArguments]):
    Arguments = EscortArguments
    state_size = 3

    def decide(self, observation: Observation, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tuning, robot = self.arguments, point(observation.robot)
        nearest, found = nearest_fish(observation)
        fish = np.where(found, nearest, recall(state, 0))
        keep(state, 0, fish)
        state[:, 2] = np.maximum(state[:, 2], found)
        target = fish + tuning.ahead * unit(point(observation.goal) - fish)
        crowding = (tuning.personal_space - np.abs(robot - fish)).clip(0, None)
        target += tuning.push * crowding * unit(robot - fish)
        offset = self.inside(target, tuning.wall_distance) - robot
        bearing = wrap_angle(np.angle(offset) - observation.robot[:, 2])
        speed = np.minimum(tuning.speed_gain * np.abs(offset), MOST_SPEED) * np.cos(bearing)
        return tuning.turn_gain * bearing * state[:, 2], speed * state[:, 2]
