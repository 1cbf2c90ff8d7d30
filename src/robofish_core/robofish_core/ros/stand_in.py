"""The serial driver's services and state, for nodes that take its place without a robot."""

from typing import Any

from robofish_msgs.msg import BaseState
from std_srvs.srv import Trigger

from robofish_core.ros import topics
from robofish_core.ros.convert import header
from robofish_core.ros.node import N, Node


class StandIn(Node[N]):
    def __init__(self, name: str, kind: type[N]) -> None:
        super().__init__(name, kind)
        self.armed = False
        self._reason = "not started"
        self._base = self.publisher(topics.BASE)
        self.create_service(Trigger, "arm", self._arm)
        self.create_service(Trigger, "stop", self._stop)
        self.create_timer(0.25, self._publish_base)

    def on_armed(self) -> None:
        """Called at each arming."""

    def _arm(self, _: Any, response: Any) -> Any:
        if not self.armed:
            self.armed, self._reason = True, ""
            self.event("armed")
            self._publish_base()
            self.on_armed()
        response.success = True
        return response

    def _stop(self, _: Any, response: Any) -> Any:
        self.armed, self._reason = False, "stopped by the user"
        self.event("disarmed", reason=self._reason, faulted=False)
        self._publish_base()
        response.success = True
        return response

    def _publish_base(self) -> None:
        state = BaseState(header=header(self.now()), armed=self.armed, reason=self._reason)
        self._base.publish(state)
