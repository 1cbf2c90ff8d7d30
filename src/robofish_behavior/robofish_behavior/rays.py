"""The ray observation of the thesis's Figure 1, the same in training and on the tank."""

import math
from typing import Any

from array_api_compat import numpy as numpy_namespace

from robofish_behavior.leader import RaySettings
from robofish_core.arrays import Array
from robofish_core.common import Tank


class Rays:
    """Casts rows of fish now, walls, fish before and the goal, and keeps the history."""

    def __init__(
        self,
        settings: RaySettings,
        tank: Tank,
        batch: int,
        xp: Any = numpy_namespace,
        device: Any = None,
    ) -> None:
        self._xp, self._device = xp, device
        self._bins, self._history, self._goal = settings.bins, settings.history, settings.goal
        self._shape = (batch, settings.rows, settings.bins)
        self._width, self._height, self._diagonal = tank.width, tank.height, tank.diagonal
        self._view = math.radians(settings.field_of_view)
        self._all_round = settings.field_of_view == 360
        bins = xp.arange(settings.bins, dtype=xp.float32, device=device)[:, None]
        angles = (bins + 0.5) * (self._view / settings.bins) - self._view / 2
        self._cos, self._sin = xp.cos(angles), xp.sin(angles)
        self._tanks = xp.arange(batch, device=device)
        self._past = xp.zeros(
            (batch, settings.history - 1, settings.bins), dtype=xp.float32, device=device
        )
        self._fresh = True

    def reset(self) -> None:
        """Forget the history: the next rows of past fish repeat the present."""
        self._fresh = True

    def cast(self, robot: Array, fish: Array, seen: Array, goal: Array) -> Array:
        """The rays [batch, rows, bins] from poses [batch, 3], [batch, fish, 3] and a goal."""
        xp, tanks = self._xp, self._tanks
        rays = xp.zeros(self._shape, dtype=xp.float32, device=self._device)
        bins, values = self._locate(robot, xp.where(seen[..., None], fish, 0.0))
        values = values * seen
        now = rays[:, 0]
        for one in range(fish.shape[1]):
            where = bins[:, one]
            now[tanks, where] = xp.maximum(now[tanks, where], values[:, one])
        rays[:, 1] = self._walls(robot)
        if self._history > 1:
            rays[:, 2 : self._history + 1] = rays[:, :1] if self._fresh else self._past
            self._past[:, 0] = now
            self._past[:, 1:] = rays[:, 2 : self._history]
        if self._goal:
            bins, values = self._locate(robot, goal[:, None])
            rays[:, -1][tanks, bins[:, 0]] = values[:, 0]
        self._fresh = False
        return rays

    def _locate(self, robot: Array, points: Array) -> tuple[Array, Array]:
        """The bin and the proximity of points [batch, n, 2], with 0 outside the field of view."""
        xp = self._xp
        x, y = points[..., 0] - robot[:, :1], points[..., 1] - robot[:, 1:2]
        proximity = (1 - xp.sqrt(x * x + y * y) / self._diagonal).clip(0.0, None)
        turns = (xp.atan2(y, x) - robot[:, 2:] + self._view / 2) / math.tau
        place = (turns - xp.floor(turns)) * (self._bins * math.tau / self._view)
        if not self._all_round:
            proximity = proximity * (place < self._bins)
        return xp.astype(place, xp.int64).clip(0, self._bins - 1), proximity

    def _walls(self, robot: Array) -> Array:
        xp = self._xp
        x, y, cos, sin = robot[:, 0], robot[:, 1], xp.cos(robot[:, 2]), xp.sin(robot[:, 2])
        along_x = self._cos * cos - self._sin * sin
        along_y = self._sin * cos + self._cos * sin
        # The wall that a ray meets first is the one whose gap it closes fastest. Working with
        # these rates avoids dividing by a ray's component, which is 0 along a wall.
        gaps = (
            self._width / 2 - x,
            self._width / 2 + x,
            self._height / 2 - y,
            self._height / 2 + y,
        )
        right, left, top, bottom = self._diagonal / xp.stack(gaps).clip(1e-6, None)
        rate = xp.maximum(
            xp.maximum(along_x * right, along_x * -left),
            xp.maximum(along_y * top, along_y * -bottom),
        )
        return (1 - 1 / rate).clip(0.0, 1.0).T
