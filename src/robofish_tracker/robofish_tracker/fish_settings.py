"""The settings of the fish tracker."""

from typing import Annotated, Literal

from pydantic import Field

from robofish_core.common import InTank, NodeSettings
from robofish_core.settings import setting
from robofish_tracker.camera_settings import CameraSettings
from robofish_tracker.rig_settings import Calibrated

MAX_ANIMALS = 1000
Pixel = Annotated[float, Field(ge=-1e5, le=1e5)]
Polygon = Annotated[tuple[tuple[Pixel, Pixel], ...], Field(min_length=3)]


class TopCamera(CameraSettings):
    body_length: float | None = setting(
        None, "an animal's length in the image, if it is not to be found", "px", ge=8, le=2000
    )
    contrast: float | None = setting(
        None,
        "how far an animal's trunk differs from the floor, if it is not to be found",
        "grey levels",
        ge=5,
        le=255,
    )
    polarity: Literal["auto", "dark", "light"] = setting(
        "auto", "whether the animals are darker or lighter than the floor"
    )
    masks: tuple[Polygon, ...] = setting(
        (), "polygons in which nothing is tracked, each a list of [x, y]", "px"
    )
    keep_video: bool = setting(True, "keep this camera's video in each recording")


class FishTrackerSettings(NodeSettings, InTank, Calibrated):
    fish: int = setting(1, "the most fish in the tank", ge=1, le=MAX_ANIMALS)
    top: TopCamera = setting(TopCamera(), "the camera above the tank, and its fish tracker")
