"""The simulator node. It stands in for the cameras and for the serial driver."""

import json
import time

import numpy as np
from geometry_msgs.msg import TwistStamped
from robofish_msgs.msg import Command, Event, Observation, ObservationSpec, Truth
from rosgraph_msgs.msg import Clock

from robofish_behavior.leaders import NO_ROBOT
from robofish_core.ros import topics
from robofish_core.ros.convert import (
    fish_array,
    fish_messages,
    header,
    nanoseconds,
    pose_message,
    pose_stamped,
    time_message,
)
from robofish_core.ros.node import SIMULATED_START, Health, run_node
from robofish_core.ros.stand_in import StandIn
from robofish_sim.settings import TICK
from robofish_sim.simulator_settings import SimulatorSettings
from robofish_sim.world import World

COMMAND_TIMEOUT = 0.2
"""The robot brakes after this many seconds without a command, as the firmware does."""
LONGEST_CATCH_UP = 0.5


class SimulatorNode(StandIn[SimulatorSettings]):
    def __init__(self) -> None:
        super().__init__("simulator", SimulatorSettings)
        settings = self.settings
        self._world = World(settings, 1, settings.seed)
        self._fish_seed = settings.seed
        self._began: float | None = None
        self._elapsed = 0.0
        self._contacts = 0
        self._velocity, self._commanded = (0.0, 0.0), 0.0
        self._command: Command | None = None
        self._fish = self.publisher(topics.FISH)
        self._robot = self.publisher(topics.ROBOT)
        self._truth = self.publisher(topics.TRUTH)
        self.subscribe(topics.EVENTS, self._on_event, depth=100)
        self.subscribe(topics.OBSERVATION_SPEC, self._on_spec)
        if settings.fast:
            self._clock_topic = self.publisher(topics.CLOCK, depth=1)
            self.subscribe(topics.COMMAND, self._on_command)
        else:
            self.subscribe(topics.CMD_VEL, self._on_cmd_vel)
            self.create_timer(1 / settings.pose_rate, self._tick)
        self._film, self._goal = None, None
        if settings.video:
            from robofish_sim.film import Film  # OpenCV is slow to import.

            rate = 1 / TICK if settings.fast else settings.pose_rate
            self._film = Film(settings.video, settings.tank, rate)
            self.subscribe(topics.OBSERVATION, self._on_observation)

    def on_armed(self) -> None:
        if self._began is None:
            self._began = time.monotonic()
            self._world.reset()
            if self.settings.fast:
                self._publish()
        self._advance()

    def health(self) -> Health:
        return Health(values={"seconds": round(self._elapsed, 1), "contacts": self._contacts})

    def close(self) -> None:
        if self._film:
            self._film.close()
        print(json.dumps({"contacts": self._contacts}))

    def _on_event(self, event: Event) -> None:
        seed = json.loads(event.detail)["seed"] if event.kind == "trial_start" else self._fish_seed
        if seed != self._fish_seed:
            self._fish_seed = seed
            self._world.school.reset(seed)

    def _on_spec(self, spec: ObservationSpec) -> None:
        self._world.robot_present = spec.policy != NO_ROBOT

    def _on_observation(self, observation: Observation) -> None:
        self._goal = np.array([observation.goal.x, observation.goal.y])

    def _on_cmd_vel(self, message: TwistStamped) -> None:
        velocity = message.twist.linear.x, message.twist.angular.z
        self._velocity = velocity if np.isfinite(velocity).all() else (0.0, 0.0)
        self._commanded = time.monotonic()

    def _tick(self) -> None:
        """In real time: step up to the present, then show it."""
        now, period = time.monotonic(), 1 / self.settings.pose_rate
        if self._began is not None:
            driving = self.armed and now - self._commanded < COMMAND_TIMEOUT
            self._began = max(self._began, now - self._elapsed - LONGEST_CATCH_UP)
            for _ in range(max(1, int((now - self._began - self._elapsed) / period + 0.25))):
                self._step(*(self._velocity if driving else (0.0, 0.0)), period)
        self._publish()

    def _on_command(self, command: Command) -> None:
        self._command = command
        self._advance()

    def _advance(self) -> None:
        """In lockstep: take one step, once the command for the present poses is here."""
        command, limit = self._command, self.settings.seconds or np.inf
        current = command and nanoseconds(command.header.stamp) == self._simulated()
        if command and current and self.armed and self._elapsed < limit - 1e-6:
            self._step(command.linear, command.angular, command.period)
            self._publish()

    def _simulated(self) -> int:
        return SIMULATED_START + round(self._elapsed * 1e9)

    def _step(self, linear: float, angular: float, period: float) -> None:
        turn, forward = np.array([[angular * period], [linear * period]], np.float32)
        self._world.step(turn, forward, period)
        self._elapsed = round(self._elapsed + period, 9)
        self._contacts += int(self._world.robot.contact[0])

    def _publish(self) -> None:
        (robot,), (fish,), (seen,) = self._world.sense()
        stamp = self._simulated() if self.settings.fast else time.time_ns()
        self._fish.publish(fish_array(stamp, np.flatnonzero(seen), fish[seen]))
        self._robot.publish(pose_stamped(stamp, robot))

        school, robot = self._world.school, self._world.robot.pose[0]
        present = np.flatnonzero(school.present[0])
        fish, zones = school.poses[0, present], school.zones[0, present]
        self._truth.publish(
            Truth(
                header=header(stamp),
                robot=pose_message(robot),
                fish=fish_messages(present, fish),
                zones=zones.ravel().tolist(),
            )
        )
        if self.settings.fast:
            self.simulated_time = stamp
            self._clock_topic.publish(Clock(clock=time_message(stamp)))
        if self._film and self._began is not None:
            shown = robot.copy() if self._world.robot_present else None
            self._film.add(self._elapsed, shown, fish, self._goal, zones)


def main() -> None:
    run_node(SimulatorNode)


if __name__ == "__main__":
    main()
