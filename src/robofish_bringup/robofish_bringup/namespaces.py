"""Which runs are alive on this host. A claim is a socket name, so it ends with its process."""

import itertools
import os
import re
import socket
from pathlib import Path
from typing import Literal

from robofish_core.errors import UserError
from robofish_core.settings import Settings, setting

DEFAULT = "/robofish"
MAX_LENGTH = 64


class Reach(Settings):
    """Where a run can be found."""

    namespace: str | None = setting(None, "the run's ROS namespace, such as /robofish")
    network: Literal["local", "lan"] = setting(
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


def claim(wanted: str | None) -> tuple[str, socket.socket]:
    """Take a namespace, or the first free default one, for as long as the socket stays open."""
    numbered = (f"{DEFAULT}_{number}" for number in range(2, 1000))
    holder = socket.socket(socket.AF_UNIX)
    for name in [absolute(wanted)] if wanted else itertools.chain([DEFAULT], numbered):
        try:
            holder.bind(f"\0{_prefix()}{name}")
        except OSError:
            continue
        return name, holder
    holder.close()
    raise UserError(f"namespace: {name} is in use by another run")


def claimed() -> set[str]:
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return set(re.findall(rf" @{_prefix()}(/\S+)$", sockets, re.MULTILINE))


def _prefix() -> str:
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not domain.isdecimal() or int(domain) > 232:
        raise UserError(f"ROS_DOMAIN_ID: {domain!r} is not a number from 0 to 232")
    return f"robofish-run-{int(domain)}"
