"""What an export stores beside the poses, so that it is scored as its source was."""

import json
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from robofish_core.tracks.model import Event, Tracks, Unreadable

FORMAT = 1
Side = Annotated[float, Field(gt=0, le=1e9)]


class Context(BaseModel):
    """The JSON of a CSV's sidecar, which `robofish track` writes too, and of an HDF5 attribute."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    unit: Literal["m", "px"]
    tank: tuple[Side, Side] | None = None
    resolution: tuple[Side, Side] | None = None
    frames: int | None = None
    start: float = 0.0
    facts: dict[str, Any] = {}
    events: list[Event] = []
    remarks: list[str] = []

    @property
    def size(self) -> tuple[float, float] | None:
        return self.tank if self.unit == "m" else self.resolution

    def restore(self, tracks: Tracks) -> Tracks:
        """Events stay with their frames if the first ones are no longer there."""
        return replace(
            tracks,
            unit=self.unit,
            facts=self.facts,
            events=[replace(event, time=float(event.time - tracks.start)) for event in self.events],
            remarks=[*tracks.remarks, *self.remarks],
            start=float(self.start + tracks.start),
        )


def dump_context(tracks: Tracks) -> str:
    return json.dumps(
        {
            "format": FORMAT,
            "unit": tracks.unit,
            "tank" if tracks.unit == "m" else "resolution": tracks.size,
            "frames": len(tracks.time),
            "start": tracks.start,
            "facts": tracks.facts,
            "events": [asdict(event) for event in tracks.events],
            "remarks": tracks.remarks,
        }
    )


def parse_context(text: str | bytes, name: str) -> Context:
    try:
        return Context.model_validate(versioned_json(text, name))
    except ValidationError as error:
        problem = error.errors()[0]
        raise Unreadable(f"{name}: {problem['loc'][0]}: {problem['msg'].lower()}") from None


def versioned_json(text: str | bytes, name: str) -> dict[str, Any]:
    """A JSON object, unless its `format` is another than ours."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{name}: not JSON: {error}") from None
    if not isinstance(content, dict):
        raise Unreadable(f"{name}: not a JSON object")
    if (found := content.get("format", FORMAT)) != FORMAT:
        raise Unreadable(
            f"{name}: format {found!r:.20}; this version of RoboFish reads format {FORMAT}"
        )
    return content
