"""Which runs are alive on this host. A claim is a socket name, so it ends with its process."""

import itertools
import os
import re
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from robofish_core.errors import UserError
from robofish_core.settings import Settings, setting

DEFAULT = "/robofish"
MAX_LENGTH = 64


class Address(Settings):
    """Where a run can be found."""

    namespace: str | None = setting(None, "the run's ROS namespace, such as /robofish")
    reach: Literal["local", "lan"] = setting(
        "local", "with lan, ROS leaves this host, and anyone on the network can steer"
    )


def absolute(namespace: str) -> str:
    name = "/" + namespace.strip().strip("/")
    if len(name) > MAX_LENGTH or not re.fullmatch(r"(/[A-Za-z]\w*)+", name, re.ASCII):
        raise UserError(
            f"namespace: {namespace!r} must begin with a letter and hold only letters, digits and "
            f"underscores, at most {MAX_LENGTH}"
        )
    return name


def claim(address: Address) -> tuple[str, ExitStack]:
    """Take a namespace, or the first free default one, until the stack is closed."""
    if address.reach == "lan" and not address.namespace:
        raise UserError("namespace: with --reach lan, give one that no other computer uses")
    numbered = (f"{DEFAULT}_{number}" for number in range(2, 1000))
    names = (
        [absolute(address.namespace)] if address.namespace else itertools.chain([DEFAULT], numbered)
    )
    with ExitStack() as held:
        holder = held.enter_context(socket.socket(socket.AF_UNIX))
        for name in names:
            try:
                holder.bind(f"\0{_prefix()}{name}")
            except OSError:
                continue
            marker = held.enter_context(socket.socket(socket.AF_UNIX))
            marker.bind(f"\0{_prefix()}-{address.reach}{name}")
            return name, held.pop_all()
    raise UserError(f"namespace: {name} is in use by another run")


def claimed(network: str = "local|lan") -> set[str]:
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return set(re.findall(rf" @{_prefix()}-(?:{network})(/\S+)$", sockets, re.MULTILINE))


def _prefix() -> str:
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not domain.isdecimal() or int(domain) > 232:
        raise UserError(f"ROS_DOMAIN_ID: {domain!r} is not a number from 0 to 232")
    return f"robofish-run-{int(domain)}"
