"""The motion node, the only publisher of `cmd_vel`."""

import time

from geometry_msgs.msg import PoseStamped, TwistStamped
from robofish_msgs.msg import Action, BaseState, Command

from robofish_core.ros import topics
from robofish_core.ros.convert import header, nanoseconds, pose_values, twist_stamped
from robofish_core.ros.node import OK, WARN, Health, Node, run_node
from robofish_driver.motion import BASE_STOPPED, TICK, Answer, LockstepMotion, Motion, Request
from robofish_driver.settings import MotionSettings
from robofish_driver.watch import Now


class MotionNode(Node[MotionSettings]):
    def __init__(self) -> None:
        super().__init__("motion", MotionSettings)
        self._cmd_vel = self.publisher(topics.CMD_VEL)
        self._commands = self.publisher(topics.COMMAND)
        self._stop_reason = ""
        self._sent = self._guarded = 0
        if self.settings.fast:
            self._lockstep = LockstepMotion(self.settings.tank, self.settings.robot)
            self.subscribe(topics.ROBOT, self._on_lockstep_pose, depth=64)
            self.subscribe(topics.ACTION, self._on_lockstep_action, depth=64)
        else:
            self._motion = Motion(self.settings.tank, self.settings.robot)
            self.subscribe(topics.ROBOT, self._on_pose)
            self.subscribe(topics.ACTION, self._on_action)
            self.subscribe(topics.CMD_VEL_TELEOP, self._on_teleop)
            self.subscribe(topics.BASE, self._on_base)
            self.create_timer(TICK, self._tick)

    def health(self) -> Health:
        level = OK if self._stop_reason in ("", BASE_STOPPED) else WARN
        values = {"sent": self._sent, "guarded": self._guarded}
        if not self.settings.fast:
            values["rejected_jumps"] = self._motion.poses.jumps
        return Health(level, self._stop_reason or "ok", values)

    def close(self) -> None:
        if not self.settings.fast:
            self._cmd_vel.publish(twist_stamped(time.time_ns(), 0.0, 0.0))

    def _on_lockstep_pose(self, message: PoseStamped) -> None:
        stamp = nanoseconds(message.header.stamp)
        for answer in self._lockstep.pose(stamp, pose_values(message.pose)):
            self._send(answer)

    def _on_lockstep_action(self, message: Action) -> None:
        for answer in self._lockstep.action(_request(message)):
            self._send(answer)

    def _on_pose(self, message: PoseStamped) -> None:
        stamp = nanoseconds(message.header.stamp)
        self._motion.poses.see(stamp, pose_values(message.pose), Now.read())

    def _on_action(self, message: Action) -> None:
        self._send(self._motion.action(_request(message), Now.read()))

    def _on_teleop(self, message: TwistStamped) -> None:
        stamp, twist = nanoseconds(message.header.stamp), message.twist
        self._send(self._motion.teleop(stamp, twist.linear.x, twist.angular.z, Now.read()))

    def _on_base(self, message: BaseState) -> None:
        # The guard must not count on commands that the wheels never got.
        self._motion.base_stopped = not message.armed or bool(message.reason)

    def _tick(self) -> None:
        if answer := self._motion.tick(time.monotonic()):
            self._send(answer)

    def _send(self, answer: Answer) -> None:
        request, wall = answer.request, time.time_ns()
        stamp = request.stamp if self.settings.fast else wall
        self._cmd_vel.publish(twist_stamped(stamp, answer.linear, answer.angular))
        self._stop_reason = answer.stop_reason
        self._sent += 1
        self._guarded += answer.guarded
        if answer.news:
            asked_linear, asked_angular = request.velocity
            command = Command(
                header=header(request.stamp or wall),
                step=request.step,
                period=request.period,
                asked_linear=asked_linear,
                asked_angular=asked_angular,
                linear=answer.linear,
                angular=answer.angular,
                guarded=answer.guarded,
                stop_reason=answer.stop_reason,
                latency=(wall - (request.captured or wall)) / 1e9,
            )
            self._commands.publish(command)


def _request(action: Action) -> Request:
    stamp, captured = nanoseconds(action.header.stamp), nanoseconds(action.captured)
    return Request(stamp, captured, action.step, action.period, action.turn, action.forward)


def main() -> None:
    run_node(MotionNode)


if __name__ == "__main__":
    main()
