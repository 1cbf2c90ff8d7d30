"""The settings of `robofish fit`. This module imports no torch."""

from robofish_core.common import Seeded
from robofish_core.settings import setting
from robofish_sim.settings import TrackScale


class FitSettings(TrackScale, Seeded):
    updates: int | None = setting(
        None, "how many updates to make; else 400 to 4,000, by the amount of data", ge=10, le=10**7
    )
    validation: float = setting(0.2, "the share of the animals to validate on", gt=0, le=0.5)
