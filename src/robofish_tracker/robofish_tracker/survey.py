"""Finds out from one or two frames what the animals look like: dark or light, size and contrast.

Every scale and both polarities offer their strongest spots. A spot counts if it is a slim body that
stands out from its surroundings, and counts far more if it was not there in an earlier frame. The
animals are the group of similar spots that counts most.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from robofish_core.arrays import Array
from robofish_tracker.bodies import OUTLINE, Body, measure

RADIUS = 32
"""Half the side of the window in which a spot is measured, in pixels of its scale."""
LENGTHS = (12, 44)
SHORTEST = 8
KERNEL = np.ones((15, 15), np.uint8)
FAINTEST_STILL = 28
FAINTEST_MOVING = 10
"""Contrasts in grey levels. Stains and scratches are common below the first."""


@dataclass(frozen=True)
class Expectation:
    """What is known beforehand."""

    count: int
    polarities: tuple[bool, ...] = (False, True)
    """Whether the animals may be dark (False) and light (True)."""
    lengths: tuple[float, float] = (0, math.inf)
    contrast: float | None = None


@dataclass(frozen=True)
class Spot:
    body: Body
    light: bool
    floor: float
    """The grey level around it, counted from white if it is light."""
    moved: bool
    camouflaged: bool
    """Only its movement sets it off from the floor's pattern."""
    score: float


@dataclass(frozen=True)
class Sighting:
    spots: list[Spot]
    light: bool
    length: float
    contrast: float
    floor: float

    @property
    def moving(self) -> int:
        return sum(spot.moved for spot in self.spots)


def survey(
    image: Array, earlier: Array | None, allowed: Array | None, expected: Expectation
) -> Sighting | None:
    """`earlier` is a frame in the same light, and `allowed` is zero where no animal can be."""
    spots: list[Spot] = []
    step = 1
    while min(image.shape) >= 16 and step * SHORTEST <= expected.lengths[1]:
        # On a large sensor, animals too small for half the resolution must be asked for.
        skipped = step == 1 and image.size > 2.2e6 and expected.lengths[1] > 2 * LENGTHS[1]
        if not skipped and step * LENGTHS[1] >= expected.lengths[0]:
            for light in expected.polarities:
                now, then = (x if x is None else _smooth(x, light) for x in (image, earlier))
                inside = None if allowed is None else allowed[::step, ::step]
                spots += _spots(now, then, inside, step, light, expected)
        image, earlier = (x if x is None else shrink(x, 2) for x in (image, earlier))
        step *= 2
    groups = [_group(spot, spots, expected.count) for spot in _best(spots, 30)]
    if not groups:
        return None
    group = max(groups, key=lambda members: sum(spot.score for spot in members))
    return Sighting(
        group,
        group[0].light,
        median(spot.body.length for spot in group),
        median(spot.body.peak for spot in group),
        median(spot.floor for spot in group),
    )


def shrink(image: Array, step: int) -> Array:
    """The mean of each whole square of `step` pixels."""
    height, width = image.shape[0] // step, image.shape[1] // step
    whole = image[: height * step, : width * step]
    return whole if step == 1 else cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def _smooth(image: Array, light: bool) -> Array:
    return cv2.GaussianBlur(cv2.bitwise_not(image) if light else image, (3, 3), 0)


def _best(spots: list[Spot], count: int) -> list[Spot]:
    return sorted(spots, key=lambda spot: -spot.score)[:count]


def _group(model: Spot, spots: list[Spot], count: int) -> list[Spot]:
    """The best spots like `model`. One that was found at two scales is taken once."""
    length, peak = model.body.length, model.body.peak
    alike = [
        spot
        for spot in spots
        if spot.light == model.light
        and 1 / 1.5 < spot.body.length / length < 1.5
        and 1 / 1.7 < spot.body.peak / peak < 1.7
    ]
    group: list[Spot] = []
    for spot in _best(alike, 3 * count):
        place = spot.body.x, spot.body.y
        if all(math.dist(place, (o.body.x, o.body.y)) > length / 3 for o in group):
            group.append(spot)
    return group[:count]


def _spots(
    now: Array,
    then: Array | None,
    allowed: Array | None,
    step: int,
    light: bool,
    expected: Expectation,
) -> Iterator[Spot]:
    closed = cv2.morphologyEx(now, cv2.MORPH_CLOSE, KERNEL)
    contrast = cv2.subtract(closed, now)
    if allowed is not None:
        contrast &= allowed[: now.shape[0], : now.shape[1]]
    fresh = None if then is None else cv2.min(contrast, cv2.subtract(then, now))
    visited = np.zeros(now.shape, np.uint8)
    for seeds in (contrast,) if fresh is None else (fresh, contrast):
        for row, column in _peaks(seeds, visited, 2 * expected.count + 24):
            top, left = max(row - RADIUS, 0), max(column - RADIUS, 0)
            window = np.s_[top : row + RADIUS, left : column + RADIUS]
            seed = column - left, row - top
            # The gap between two dark fish is lighter than they are, but not than the floor.
            floor = _quantiles(now[window], 0.7)[0]
            own = cv2.min(
                contrast[window], cv2.subtract(np.full_like(now[window], floor), now[window])
            )
            for camouflaged in (False, True) if seeds is fresh else (False,):
                view = seeds[window] if camouflaged else own
                body, clarity = _outline(view, seed, visited[window], (left, top), step)
                if body is None:
                    continue
                moved = fresh is not None and (
                    cv2.mean(fresh[window], body.patch)[0] > 0.3 * cv2.mean(view, body.patch)[0]
                )
                if score := _score(body, clarity, moved, expected):
                    weight = 1 if camouflaged or not moved else 20
                    yield Spot(body, light, floor, moved, camouflaged, score * weight)
                    break


def _peaks(contrast: Array, visited: Array, count: int) -> Iterator[tuple[int, int]]:
    """The highest local maxima, leaving out those that have been visited meanwhile."""
    highest = cv2.max(cv2.dilate(contrast, KERNEL[:9, :9]), (FAINTEST_MOVING,))
    places = np.flatnonzero(contrast == highest)
    order = np.argsort(~contrast.ravel()[places], kind="stable")[: 100 * count]
    for place in places[order].tolist():
        row, column = divmod(place, contrast.shape[1])
        if not visited[row, column]:
            yield row, column
            if not (count := count - 1):
                return


def _quantiles(window: Array, *shares: float) -> list[int]:
    values = np.sort(window[::2, ::2], axis=None, kind="stable")
    return [int(values[int(share * len(values))]) for share in shares]


def _outline(
    contrast: Array, seed: tuple[int, int], visited: Array, corner: tuple[int, int], step: int
) -> tuple[Body | None, float]:
    """The body around a seed, and how many times its contrast exceeds the clutter around it."""
    level, upper = _quantiles(contrast, 0.5, 0.8)
    near = contrast[max(seed[1] - 4, 0) : seed[1] + 5, max(seed[0] - 4, 0) : seed[0] + 5]
    peak = int(near.max()) - level
    outline = round(OUTLINE * peak)
    weights = cv2.subtract(contrast, (level + outline,))
    if not weights[seed[1], seed[0]]:
        return None, 0
    region = cv2.dilate(np.sign(weights), KERNEL[:2, :2])  # It bridges the gaps in a pale fish.
    left, top, width, height = cv2.floodFill(region, None, seed, (255,), flags=8)[3]
    region = cv2.compare(region, (255,), cv2.CMP_EQ)
    visited |= region
    edges = left, top, left + width, top + height
    if max(width, height) > 1.3 * LENGTHS[1] or _leaves_window(edges, seed):
        return None, 0
    body = measure(weights & region, corner[0] * step, corner[1] * step, step, outline)
    return body, peak / (upper - level + 1)


def _leaves_window(edges: tuple[int, int, int, int], seed: tuple[int, int]) -> bool:
    return any(abs(edge - seed[index % 2]) >= RADIUS for index, edge in enumerate(edges))


def _score(body: Body, clarity: float, moved: bool, expected: Expectation) -> float:
    slimness = body.length / body.width
    shortest = SHORTEST if body.step == 1 and (moved or expected.lengths[0]) else LENGTHS[0]
    faintest = FAINTEST_MOVING if moved else FAINTEST_STILL
    contrasts = (expected.contrast / 2, expected.contrast * 2) if expected.contrast else None
    low, high = contrasts or (faintest, math.inf)
    if not (
        shortest <= body.length / body.step <= LENGTHS[1]
        and expected.lengths[0] <= body.length <= expected.lengths[1]
        and low <= body.peak <= high
        and (1.3 if moved else 2.2) <= slimness <= 14
        and clarity >= 6
    ):
        return 0
    fishlike = min(slimness / 3, 1) ** 2 * (0.5 + min(abs(body.taper), 0.5))
    return body.peak**2 * body.length * fishlike
