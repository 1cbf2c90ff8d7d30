"""Lets a node's coroutines wait for conditions while its executor keeps running."""

import math
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rclpy.task import Future

from robofish_core.errors import UserError
from robofish_core.ros.node import Node

T = TypeVar("T")
CHECK_PERIOD = 0.05


class Waiter:
    def __init__(self, node: Node[Any]) -> None:
        self._node = node
        self._waiting: list[tuple[Callable[[], object], float, Any]] = []
        self._tasks: list[Any] = []
        self._thread = ThreadPoolExecutor(1)
        node.create_timer(CHECK_PERIOD, self.check)

    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(self._node.executor.create_task(coroutine))

    async def until(self, condition: Callable[[], object], timeout: float = math.inf) -> bool:
        """Whether the condition came true in time."""
        if condition():
            return True
        future = Future(executor=self._node.executor)
        self._waiting.append((condition, time.monotonic() + timeout, future))
        return bool(await future)

    async def sleep(self, seconds: float) -> None:
        await self.until(lambda: False, seconds)

    async def off_executor(self, work: Callable[[], T]) -> T:
        future = self._thread.submit(work)
        await self.until(future.done)
        return future.result()

    async def call(self, client: Any, timeout: float, **fields: Any) -> Any:
        """A service's response. Raises UserError if there is none."""
        future = client.call_async(client.srv_type.Request(**fields))
        future.add_done_callback(lambda _: self.check())
        if not await self.until(future.done, timeout):
            client.remove_pending_request(future)
            raise UserError(f"the service {client.srv_name} did not answer in {timeout:g} s")
        return future.result()

    def check(self) -> None:
        """Test the conditions now. A timer does so anyway."""
        for entry in self._waiting[:]:
            condition, deadline, future = entry
            if (met := bool(condition())) or time.monotonic() > deadline:
                self._waiting.remove(entry)
                future.set_result(met)
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            task.result()  # The executor would keep a task's exception to itself.
