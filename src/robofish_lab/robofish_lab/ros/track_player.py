"""The track player node. It stands in for the cameras and for the serial driver."""

import math
import time

from geometry_msgs.msg import TwistStamped
from robofish_msgs.msg import Command
from rosgraph_msgs.msg import Clock

from robofish_core.ros import topics
from robofish_core.ros.convert import fish_array, nanoseconds, pose_stamped, time_message
from robofish_core.ros.node import SIMULATED_START, Health, run_node
from robofish_core.ros.stand_in import StandIn
from robofish_lab.playback import Playback, tracks_to_play
from robofish_lab.player_settings import PlayerSettings

TICK = 0.01
STILL_PERIOD = 1 / 30
"""How often the first frame is shown until the start."""
COMMAND_TIMEOUT = 0.2
LONGEST_CATCH_UP = 0.5
LAST_WORD = 10.0
"""The trial node ends the run with the tracks. A player without one ends this much later."""


class TrackPlayerNode(StandIn[PlayerSettings]):
    def __init__(self) -> None:
        super().__init__("track_player", PlayerSettings)
        self._playback = Playback(tracks_to_play(self.settings), self.settings)
        self._began: float | None = None
        self._elapsed = self._shown = 0.0
        self._next = 0
        self._velocity, self._commanded = (0.0, 0.0), -math.inf
        self._command: Command | None = None
        self._fish = self.publisher(topics.FISH)
        self._robot = self.publisher(topics.ROBOT)
        # Also in real time, because a serial driver refuses to arm beside a publisher of clock.
        self._clock_topic = self.publisher(topics.CLOCK, depth=1)
        if self.settings.fast:
            self.subscribe(topics.COMMAND, self._on_command)
        else:
            self.subscribe(topics.CMD_VEL, self._on_cmd_vel)
            self.create_timer(TICK, self._tick)

    def on_armed(self) -> None:
        if self._began is None:
            self._began = time.monotonic()
            if self.settings.fast:
                self._publish(self._simulated())
        self._advance()

    def health(self) -> Health:
        length = round(float(self._playback.time[-1]), 1)
        return Health(values={"seconds": round(self._elapsed, 1), "length": length})

    def _on_cmd_vel(self, message: TwistStamped) -> None:
        velocity = message.twist.linear.x, message.twist.angular.z
        self._velocity = velocity if all(map(math.isfinite, velocity)) else (0.0, 0.0)
        self._commanded = time.monotonic()

    def _tick(self) -> None:
        """In real time: show each frame that is due before the next tick, at its own time."""
        now, times = time.monotonic(), self._playback.time
        if self._began is None:
            if now - self._shown >= STILL_PERIOD - TICK / 2:
                self._shown = now
                self._publish(time.time_ns())
            return
        self._next = max(self._next, self._playback.frame_at(now - self._began - LONGEST_CATCH_UP))
        while self._next < len(times) and (due := self._began + times[self._next]) < now + TICK:
            time.sleep(max(0.0, due - time.monotonic()))
            driving = self.armed and now - self._commanded < COMMAND_TIMEOUT
            linear, angular = self._velocity if driving else (0.0, 0.0)
            self._playback.drive(linear, angular, times[self._next] - self._elapsed)
            self._elapsed = float(times[self._next])
            self._next += 1
            # A frame that is late keeps its time, so a recording of the replay has true speeds.
            self._publish(time.time_ns() - round((time.monotonic() - due) * 1e9))
        self.finished = now - self._began > times[-1] + LAST_WORD

    def _on_command(self, command: Command) -> None:
        self._command = command
        self._advance()

    def _advance(self) -> None:
        """In lockstep: take one step, once the command for the present poses is here."""
        command, limit = self._command, self.settings.seconds or self._playback.time[-1]
        current = command and nanoseconds(command.header.stamp) == self._simulated()
        if command and current and self.armed and self._elapsed < limit - 1e-6:
            self._playback.drive(command.linear, command.angular, command.period)
            self._elapsed = round(self._elapsed + command.period, 9)
            self._publish(self._simulated())

    def _simulated(self) -> int:
        return SIMULATED_START + round(self._elapsed * 1e9)

    def _publish(self, stamp: int) -> None:
        fish = self._playback.fish(self._elapsed)
        self._fish.publish(fish_array(stamp, fish.ids, fish.poses, fish.states))
        robot, seen = self._playback.robot(self._elapsed)
        # Lockstep would stand still without a pose, and so would a start.
        if seen or self.settings.fast or self._began is None:
            self._robot.publish(pose_stamped(stamp, robot))
        if self.settings.fast:
            self.simulated_time = stamp
            self._clock_topic.publish(Clock(clock=time_message(stamp)))


def main() -> None:
    run_node(TrackPlayerNode)


if __name__ == "__main__":
    main()
