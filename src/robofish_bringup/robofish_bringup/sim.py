"""The graph of the simulated tank."""

from robofish_bringup.graph import NodeSpec, RunSettings, with_common_nodes
from robofish_core.settings import setting
from robofish_sim.settings import UsualFish
from robofish_sim.simulator_settings import SimulatorSettings


class SimSettings(SimulatorSettings, UsualFish, RunSettings):
    fast: bool = setting(False, "run as fast as the computer can, not in real time")


def sim_graph(run: SimSettings) -> list[NodeSpec]:
    simulator = NodeSpec("simulator", "robofish_sim.ros.simulator", run.part(SimulatorSettings))
    return with_common_nodes(run, [simulator])
