"""Episodes of the simulator's robot under commands that try to reach a wall."""

import array_api_compat.numpy as xp
import numpy as np

from robofish_core.geometry import wall_distance, wrap_angle
from robofish_core.guard import WallGuard
from robofish_sim.robot import Robot

KINDS = ("random", "full speed", "bang-bang", "wall-seeking", "wall-grazing", "charging", "zigzag")


def hostile_turns(kind, pose, time, bang, random):
    """Shares of the top turn rate. `kind` indexes KINDS, and `bang` is -1, 0 or 1."""
    x, y, heading = pose.T
    wall = np.where(abs(x) > abs(y), np.arctan2(0, x), np.arctan2(y, 0)) - heading
    choices = [
        random.uniform(-1, 1, len(x)),
        0,
        bang,
        3 * wrap_angle(wall),
        2 * wrap_angle(wall + 1.45),
        3 * wrap_angle(wall + (np.pi if time % 4 < 2 else 1)),
        wrap_angle(wall + 1.2) + (1.5 if time % 0.6 < 0.3 else -1.5),
    ]
    return np.choose(kind, choices).clip(-1, 1)


def hostile_episodes(settings, episodes, seed=0, seconds=60, period=0.1, guard=WallGuard):
    """For each episode: whether it had a contact, its least wall distance, its mean speed.

    Every other robot is a worst case, with each of delay, lag and the gains at an extreme.
    """
    profile, random = settings.robot, np.random.default_rng(seed)
    robot = Robot(settings, episodes, seed, xp, None)
    spans = profile.delay, profile.lag, profile.turn_gain, profile.forward_gain
    for values, span in zip((robot.delay, robot.lag, *robot.gains), spans, strict=True):
        values[::2] = random.choice(span, len(values[::2]))
    limits = guard and guard(settings.tank, profile, episodes)
    kind, bang = np.arange(episodes) % len(KINDS), np.zeros(episodes)
    noise = np.float32([profile.position_noise, profile.position_noise, profile.heading_noise])
    touched, closest, speed = np.zeros(episodes, bool), np.full(episodes, np.inf), 0.0
    steps, parts = round(seconds / period), int(np.ceil(period / 0.1 - 1e-9))
    for step in range(steps):
        seen = robot.pose + noise * random.standard_normal((episodes, 3), np.float32)
        bang = np.where(
            random.random(episodes) < 2 * period, random.integers(-1, 2, episodes), bang
        )
        turn = hostile_turns(kind, seen, step * period, bang, random) * profile.max_turn_rate
        forward = np.where(kind == 0, random.random(episodes), 1) * profile.max_speed
        turn, forward = np.float32((turn, forward)) * np.float32(period)
        if limits:
            turn, forward = limits.limit(seen, turn, forward, period)
        for _ in range(parts):
            robot.step(turn / parts, forward / parts, period / parts)
            touched |= robot.contact
            closest = np.minimum(closest, wall_distance(*robot.pose.T[:2], settings.tank))
        speed += robot.velocity[1] / steps
    return touched, closest, speed
