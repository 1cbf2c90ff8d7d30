"""Tracks fish in pixels, one frame after another, with no picture of the empty tank."""

import math
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from robofish_core.arrays import Array
from robofish_tracker.background import Background, Box
from robofish_tracker.bodies import Body, Shape, join_pieces
from robofish_tracker.fish_settings import Hints
from robofish_tracker.roster import EXPIRY, Robot, Roster
from robofish_tracker.sampling import compare_light, power_of_two, sample
from robofish_tracker.sources import Frame
from robofish_tracker.spots import Expectation
from robofish_tracker.survey import Sighting, survey
from robofish_tracker.tracks import PREDICTED

SMALLEST_FRAME = 16
LONGEST_PAUSE = 256
"""The most frames between two surveys, while something moves that is not tracked."""


@dataclass(frozen=True)
class Tracked:
    """One frame's fish in order of id. A pose is x, y and atan2(dy, dx) in the image."""

    ids: list[int]
    poses: Array
    states: list[int]
    replica: Array | None = None
    """Its pose, if it was really seen near the robot."""


NOBODY = Tracked([], np.empty((0, 3)), [])


class FishTracker:
    def __init__(
        self,
        animals: int,
        hints: Hints | None = None,
        arena: Array | None = None,
        lengths: tuple[float, float] = (0, math.inf),
    ) -> None:
        """At most `animals` are tracked, inside the polygon `arena`, with a length in `lengths`."""
        self._hints = hints = hints or Hints()
        self._count, self._arena = animals, arena
        if hints.body_length:
            lengths = 0.4 * hints.body_length, 1.4 * hints.body_length
        polarities = {"auto": (False, True), "dark": (False,), "light": (True,)}[hints.polarity]
        self._expected = Expectation(animals, polarities, lengths, hints.contrast)
        self._allowed: Array | None = None
        self._start = 0
        self._frames = 0
        self._background: Background | None = None
        self._roster: Roster | None = None
        self._lit_at = 0.0
        self._uncovered: list[tuple[float, float]] = []
        self._surveyed: Array | None = None
        self._surveyed_places: list[tuple[float, float]] = []
        self._survey_due, self._survey_pause = 0, 1

    @property
    def body_length(self) -> float | None:
        """The animals' length in pixels, once any have been found."""
        return self._roster.animal.length if self._roster else None

    def update(self, frame: Frame, robot: Robot | None = None) -> Tracked:
        """Track the next frame. The body that rides on `robot` is no fish."""
        image = np.ascontiguousarray(frame.image)
        if not self._frames:
            self._start, self._allowed = frame.stamp, self._draw_allowed(image)
        now = (frame.stamp - self._start) / 1e9
        if self._frames >= self._survey_due and min(image.shape) >= SMALLEST_FRAME:
            self._reconsider(image, now)
        self._frames += 1
        background, roster = self._background, self._roster
        if background is None or roster is None:
            return NOBODY

        roster.predict(now, robot)
        places = [(track.x, track.y) for track in roster.tracks] + self._uncovered
        bodies, self._uncovered = background.bodies(image, places), []
        roster.update(join_pieces(bodies, roster.animal, background.outline), now, robot)
        if not background.blinded:
            self._lit_at = now
            kept = [
                t for t in roster.tracks if t.id is not None or t.range > 1 or not t.passed_over
            ]
            background.refresh(image, [(t.x, t.y, t.shape.length) for t in kept])
        elif now - self._lit_at > EXPIRY:
            self._background = self._roster = self._surveyed = None
            self._survey_due, self._survey_pause = 0, 1

        replica = None
        if robot and (track := roster.replica):
            if track.state != PREDICTED:
                replica = np.array([track.x, track.y, track.heading])
            elif self._frames % 4 == 0:
                self._uncover_replica(image, robot, background, roster.animal)
        fish = sorted(roster.fish, key=lambda track: track.id or 0)
        return Tracked(
            [track.id or 0 for track in fish],
            np.array([(track.x, track.y, track.heading) for track in fish]).reshape(-1, 3),
            [track.state for track in fish],
            replica,
        )

    def _draw_allowed(self, image: Array) -> Array | None:
        if self._arena is None and not self._hints.masks:
            return None
        allowed = np.full(image.shape, 255 if self._arena is None else 0, np.uint8)
        if self._arena is not None:
            cv2.fillPoly(allowed, [np.round(self._arena).astype(np.int32)], (255,))
        for polygon in self._hints.masks:
            cv2.fillPoly(allowed, [np.round(polygon).astype(np.int32)], (0,))
        return allowed

    def _reconsider(self, image: Array, now: float) -> None:
        """Survey the first frame, and later ones in which something moves that is not tracked."""
        roster = self._roster
        fish = roster.fish if roster else []
        swimming = sum(track.range > 1 and track.state != PREDICTED for track in fish)
        self._survey_due = self._frames + (8 if roster else 1)
        # Against a patterned floor, an animal shows whole only once it has left its first place.
        partial = bool(self._background and self._background.sighting.camouflaged)
        partial &= self._survey_pause < LONGEST_PAUSE
        earlier = None
        if self._surveyed is not None:
            if 2 * swimming > self._count and not partial:
                return
            gain, changed = self._change(image)
            relit = roster is None and not 0.7 < gain < 1.4
            if not (changed or partial or relit):
                return
            earlier = None if relit else cv2.convertScaleAbs(self._surveyed, alpha=gain)
        sighting = survey(image, earlier, self._allowed, self._expected)
        if sighting and (roster is None or self._contradicts(sighting, swimming, partial)):
            self._adopt(sighting, image, earlier, now)
        # A survey takes as long as many frames, so those that change nothing become rare.
        shortest, longest = (8, LONGEST_PAUSE) if self._roster else (1, 32)
        pause = min(max(self._survey_pause, shortest), longest)
        self._survey_due, self._survey_pause = self._frames + pause, 2 * pause
        if not (sighting and sighting.camouflaged and pause < LONGEST_PAUSE):
            self._surveyed = image.copy()
            self._surveyed_places = self._places() + self._uncovered

    def _places(self) -> list[tuple[float, float]]:
        tracks = self._roster.tracks if self._roster else []
        return [(track.x, track.y) for track in tracks if track.id is not None]

    def _change(self, image: Array) -> tuple[float, bool]:
        """The light's gain since the last survey, and whether anything but the fish has changed."""
        stride = power_of_two(min(max(image.shape) / 240, min(image.shape) / 8, 8))
        now, then = sample(image, stride), sample(self._surveyed, stride)
        gain, noise = compare_light(
            *(part.ravel()[:: part.size // 500 | 1] for part in (now, then))
        )
        change = cv2.absdiff(now, cv2.convertScaleAbs(then, alpha=gain))
        if self._allowed is not None:
            change &= sample(self._allowed, stride)
        radius = round(1.5 * (self.body_length or 0) / stride)
        for x, y in self._places() + self._surveyed_places:
            cv2.circle(change, (round(x / stride), round(y / stride)), radius, (0,), cv2.FILLED)
        return gain, np.count_nonzero(change > max(10, 5.5 * noise)) >= 2

    def _contradicts(self, sighting: Sighting, swimming: int, partial: bool) -> bool:
        assert self._background is not None
        known = self._background.sighting
        size = sighting.length / known.length
        contrast = sighting.contrast / sighting.floor * known.floor / known.contrast
        if partial and sighting.moving and size > 1.2:
            return True
        same = sighting.light == known.light and 1 / 1.5 < size < 1.5 and 1 / 1.7 < contrast < 1.7
        return not same and sighting.moving > swimming

    def _adopt(self, sighting: Sighting, image: Array, earlier: Array | None, now: float) -> None:
        """Start afresh, with a floor from which the animals have been taken out."""
        floor = image
        if earlier is not None:
            floor = (cv2.min if sighting.light else cv2.max)(image, earlier)
        background = Background(floor, self._allowed, sighting, self._count)
        whole = 0, 0, image.shape[1], image.shape[0]
        still, plain = background.still_bodies(image, whole)
        places = [(spot.body.x, spot.body.y) for spot in sighting.spots]
        bodies = background.bodies(image, places) if sighting.camouflaged else still
        if not (models := _heaviest(bodies, places, sighting.length / 2)):
            return
        bodies = join_pieces(bodies, Shape.typical(models), background.outline)
        models = _heaviest(bodies, places, sighting.length / 2) or models
        animal = Shape.typical(models)
        if not sighting.camouflaged:
            for body in self._animals(bodies, animal)[: 2 * self._count + 2]:
                background.uncover(body, plain, whole)
                self._uncovered.append((body.x, body.y))
        taper = median(abs(body.taper) for body in models)
        self._background, self._lit_at = background, now
        self._roster = Roster(self._count, animal, taper, whole[2:])

    def _animals(self, bodies: list[Body], animal: Shape) -> list[Body]:
        """Those that look like an animal or like a few that touch, the likeliest first."""

        def group(body: Body) -> bool:
            members = body.mass / animal.mass
            return (
                1.4 < members < self._count + 1.5
                and 0.8 < body.peak / animal.peak < 1.6
                and body.length < 1.3 * members * animal.length
            )

        likely = [body for body in bodies if body.unlikeness(animal) < 0.9 or group(body)]
        return sorted(likely, key=lambda body: body.unlikeness(animal))

    def _uncover_replica(
        self, image: Array, robot: Robot, background: Background, animal: Shape
    ) -> None:
        """A replica that stood still from the start may have been taken for part of the floor."""
        (x, y, _), radius = robot.pose, robot.radius + animal.length
        left, top = max(int(x - radius), 0), max(int(y - radius), 0)
        right, bottom = min(int(x + radius), image.shape[1]), min(int(y + radius), len(image))
        if min(right - left, bottom - top) < animal.length:
            return
        box: Box = left, top, right - left, bottom - top
        bodies, plain = background.still_bodies(image, box)
        for body in self._animals(bodies, animal):
            if math.hypot(body.x - x, body.y - y) < robot.radius / 2:
                background.uncover(body, plain, box)


def _heaviest(bodies: list[Body], places: list[tuple[float, float]], radius: float) -> list[Body]:
    """For each place that has any, the heaviest body within `radius`."""
    nearby = ([b for b in bodies if math.dist(place, (b.x, b.y)) < radius] for place in places)
    return [max(near, key=lambda body: body.mass) for near in nearby if near]
