"""Tracks fish in pixels, one frame after another, with no picture of the empty tank."""

import math
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from robofish_core.arrays import Array
from robofish_tracker.background import Background, Box, compare_light, sample
from robofish_tracker.bodies import Body, Shape, join_pieces
from robofish_tracker.fish_settings import TopCamera
from robofish_tracker.roster import EXPIRY, Robot, Roster
from robofish_tracker.sources import Frame
from robofish_tracker.survey import Expectation, Sighting, survey
from robofish_tracker.tracks import PREDICTED

SMALLEST_FRAME = 16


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
        settings: TopCamera | None = None,
        arena: Array | None = None,
        lengths: tuple[float, float] = (0, math.inf),
    ) -> None:
        """At most `animals` are tracked, inside the polygon `arena`, with a length in `lengths`."""
        self._settings = settings = settings or TopCamera()
        self._count, self._arena = animals, arena
        if settings.body_length:
            lengths = 0.4 * settings.body_length, 1.4 * settings.body_length
        polarities = {"auto": (False, True), "dark": (False,), "light": (True,)}[settings.polarity]
        self._expected = Expectation(animals, polarities, lengths, settings.contrast)
        self._allowed: Array | None = None
        self._start = 0
        self._frames = 0
        self._background: Background | None = None
        self._roster: Roster | None = None
        self._lit_at = 0.0
        self._surveyed: Array | None = None
        self._surveyed_places: list[tuple[float, float]] = []
        self._survey_due, self._survey_pause = 0, 1

    @property
    def body_length(self) -> float | None:
        """The animals' length in pixels, once any have been found."""
        return self._roster.animal.length if self._roster else None

    def update(self, frame: Frame, robot: Robot | None = None) -> Tracked:
        """Track the next frame. The body that rides on `robot` is no fish."""
        image = frame.image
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
        bodies = background.bodies(image, [(track.x, track.y) for track in roster.tracks])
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
        if self._arena is None and not self._settings.masks:
            return None
        allowed = np.full(image.shape, 255 if self._arena is None else 0, np.uint8)
        if self._arena is not None:
            cv2.fillPoly(allowed, [np.round(self._arena).astype(np.int32)], (255,))
        for polygon in self._settings.masks:
            cv2.fillPoly(allowed, [np.round(polygon).astype(np.int32)], (0,))
        return allowed

    def _reconsider(self, image: Array, now: float) -> None:
        """Survey the first frame, and later ones in which something moves that is not tracked."""
        roster = self._roster
        fish = roster.fish if roster else []
        swimming = sum(track.range > 1 and track.state != PREDICTED for track in fish)
        self._survey_due = self._frames + (8 if roster else 1)
        earlier = None
        if self._surveyed is not None:
            if 2 * swimming > self._count or (gain := self._unexplained_change(image)) is None:
                return
            earlier = cv2.convertScaleAbs(self._surveyed, alpha=gain)
        sighting = survey(image, earlier, self._allowed, self._expected)
        if sighting and (roster is None or self._contradicts(sighting, swimming)):
            self._adopt(sighting, image, earlier, now)
        # A survey takes as long as many frames, so those that change nothing become rare.
        pauses = (8, 256) if self._roster else (1, 32)
        self._survey_pause = min(max(self._survey_pause, pauses[0]), pauses[1])
        self._survey_due = self._frames + self._survey_pause
        self._survey_pause *= 2
        self._surveyed = image.copy()
        self._surveyed_places = self._places()
        if self._roster is not roster and sighting:
            self._surveyed_places = [(spot.body.x, spot.body.y) for spot in sighting.spots]

    def _places(self) -> list[tuple[float, float]]:
        tracks = self._roster.tracks if self._roster else []
        return [(track.x, track.y) for track in tracks if track.id is not None]

    def _unexplained_change(self, image: Array) -> float | None:
        """The light's gain since the last survey, if something has appeared since, else None."""
        stride = max(min(max(image.shape) // 500, 4, min(image.shape) // 8), 1)
        now, then = sample(image, stride), sample(self._surveyed, stride)
        gain, noise = compare_light(
            *(part.ravel()[:: part.size // 500 | 1] for part in (now, then))
        )
        change = cv2.blur(cv2.absdiff(now, cv2.convertScaleAbs(then, alpha=gain)), (2, 2))
        if self._allowed is not None:
            change &= sample(self._allowed, stride)
        radius = round(1.5 * (self.body_length or 0) / stride)
        for x, y in self._places() + self._surveyed_places:
            cv2.circle(change, (round(x / stride), round(y / stride)), radius, (0,), cv2.FILLED)
        return gain if np.count_nonzero(change > max(8, 3.5 * noise)) >= 3 else None

    def _contradicts(self, sighting: Sighting, swimming: int) -> bool:
        assert self._background is not None
        known = self._background.sighting
        differs = (
            sighting.light != known.light
            or not 1 / 1.5 < sighting.length / known.length < 1.5
            or not 1 / 1.7 < sighting.contrast / sighting.floor * known.floor / known.contrast < 1.7
        )
        return differs and sighting.moving > swimming

    def _adopt(self, sighting: Sighting, image: Array, earlier: Array | None, now: float) -> None:
        """Start afresh, with a floor from which the animals have been taken out."""
        floor = image
        if earlier is not None:
            floor = (cv2.min if sighting.light else cv2.max)(image, earlier)
        background = Background(floor, self._allowed, sighting, self._count)
        whole = 0, 0, image.shape[1], image.shape[0]
        still, plain = background.still_bodies(image, whole)
        camouflaged = 2 * sum(spot.camouflaged for spot in sighting.spots) > len(sighting.spots)
        places = [(spot.body.x, spot.body.y) for spot in sighting.spots]
        bodies = background.bodies(image, places) if camouflaged else still
        models = []
        for place in places:
            near = [b for b in bodies if math.dist(place, (b.x, b.y)) < sighting.length / 2]
            models += sorted(near, key=lambda body: body.mass)[-1:]
        if not models:
            return
        animal = Shape.typical(models)
        if not camouflaged:
            still = join_pieces(still, animal, background.outline)
            for body in self._animals(still, animal)[: 2 * self._count + 2]:
                background.uncover(body, plain, whole)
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
