"""The settings of the observer and policy nodes."""

from robofish_core.common import InTank, NodeSettings, Seeded, WithRobot
from robofish_core.settings import setting


class PolicySettings(NodeSettings, InTank):
    policy: str = setting(
        "leader", "a policy file, or the name of a shipped or scripted leader", or_file=True
    )


class ObserverSettings(NodeSettings, Seeded, InTank, WithRobot):
    """The rays' shape is not a setting: it comes from the leader."""
