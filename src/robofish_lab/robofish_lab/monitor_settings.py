"""The monitor node's settings."""

from robofish_core.common import InTank, NodeSettings


class MonitorSettings(NodeSettings, InTank):
    pass
