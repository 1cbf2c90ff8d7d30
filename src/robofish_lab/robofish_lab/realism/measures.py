"""What is compared, taken from positions alone and in the same way from real and simulated fish."""

import math
from typing import NamedTuple

import numpy as np

from robofish_core import metrics
from robofish_core.arrays import Array
from robofish_core.geometry import wall_distance, wrap_angle
from robofish_lab.report.signals import SPEED_SPAN, runs
from robofish_sim.learned.recording import Recording

RESTING = 0.01
"""A fish that is slower, in metres a second, rests and has no direction."""
AT_WALL = 0.02
SPIN_SECONDS = 10.0


class Measure(NamedTuple):
    title: str
    unit: str


MEASURES = {
    "speed": Measure("Speed", "cm/s"),
    "turning": Measure("Turning", "rad/s"),
    "wall_distance": Measure("Wall distance", "cm"),
    "partner_distance": Measure("Partner distance", "cm"),
    "alignment": Measure("Alignment", "cosine"),
    "follow": Measure("Follow", "cm/s"),
    "rest_bouts": Measure("Rest bouts", "s"),
}
EXTREMES = {
    "longest_rest": Measure("Longest rest", "s"),
    "longest_at_wall": Measure(f"Longest stay within {100 * AT_WALL:g} cm of a wall", "s"),
    "most_circles": Measure(f"Most circles one way in {SPIN_SECONDS:g} s", ""),
}


def measure(recording: Recording) -> dict[str, Array]:
    """Every value of each of MEASURES, and each fish's value of each of EXTREMES."""
    period, fish = recording.period, recording.fish
    span = max(1, round(SPEED_SPAN / period))
    before, partner = fish[:-span], _partners(recording, span)
    move = _moves(fish, span)
    speed, direction = _speed_and_direction(move, span * period)
    turn = wrap_angle(direction[span:] - direction[:-span])
    walls = wall_distance(fish[..., 0], fish[..., 1], recording.tank)
    rests = [_lengths(column) * period for column in (speed < RESTING).T]
    turned = np.cumsum(np.nan_to_num(turn), axis=0) / (span * math.tau)
    window = min(round(SPIN_SECONDS / period), max(len(turned) - 1, 0))
    values = {
        "speed": 100 * speed,
        "turning": np.abs(turn) / (span * period),
        "wall_distance": 100 * walls,
        "partner_distance": 100 * metrics.distance(before, partner),
        "alignment": np.cos(direction - _speed_and_direction(partner[..., 2:], span * period)[1]),
        "follow": 100 * metrics.follow(before, before + move, partner) / (span * period),
        "rest_bouts": np.concatenate(rests),
        "longest_rest": np.array([bouts.max(initial=0) for bouts in rests]),
        "longest_at_wall": period
        * np.array([_lengths(c < AT_WALL).max(initial=0) for c in walls.T]),
        "most_circles": np.abs(turned[window:] - turned[: len(turned) - window]).max(0, initial=0),
    }
    return {name: found[np.isfinite(found)].astype(np.float32) for name, found in values.items()}


def _moves(places: Array, span: int) -> Array:
    """The change over `span` periods, and NaN unless all of them are known."""
    steps = np.diff(places, axis=0)
    return sum(steps[n : max(len(steps) - span + 1, 0) + n] for n in range(span))


def _speed_and_direction(move: Array, seconds: float) -> tuple[Array, Array]:
    x, y = move[..., 0], move[..., 1]
    speed = np.sqrt(x * x + y * y) / seconds
    return speed, np.where(speed >= RESTING, np.arctan2(y, x), np.nan)


def _partners(recording: Recording, span: int) -> Array:
    """[times, fish, 4]: the place and the move of the robot or, without one, the nearest fish."""
    others = recording.fish if recording.robot is None else recording.robot[:, None, :2]
    others = np.concatenate((others[:-span], _moves(others, span)), axis=2)
    if recording.robot is not None:
        return others
    nearest, times = np.full_like(others, np.nan), np.arange(len(others))
    for column in range(others.shape[1] if others.shape[1] > 1 else 0):
        rest = np.delete(others, column, axis=1)
        apart = np.nan_to_num(metrics.distance(rest, others[:, column, None]), nan=np.inf)
        nearest[:, column] = rest[times, apart.argmin(axis=1)]
    return nearest


def _lengths(mask: Array) -> Array:
    return np.diff(runs(mask)).ravel()
