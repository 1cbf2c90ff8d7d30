"""Starts a graph where there is no `ros2 launch`: one process a node, all ending together."""

import argparse
import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from robofish_bringup import namespaces
from robofish_bringup.graph import NodeSpec, node_environment
from robofish_bringup.namespaces import Reach
from robofish_core.options import add_settings
from robofish_core.processes import END_SIGNALS, REFUSED
from robofish_core.settings import Settings

GRACE_SECONDS = 20.0
"""How long a node may take to close its files before it is killed."""


def add_run_options(parser: argparse.ArgumentParser, kind: type[Settings]) -> None:
    add_settings(parser, kind)
    parser.add_argument("--json", action="store_true", help="end with the scores as one JSON line")


def run_graph(nodes: Sequence[NodeSpec], run: Reach, as_json: bool = False) -> int:
    """Run until a node ends or a signal arrives, print the nodes' results, return the status."""
    namespace, claim = namespaces.claim(run.namespace)
    print(f"Namespace: {namespace}", file=sys.stderr)
    signals: list[int] = []
    for number in END_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    processes: dict[str, subprocess.Popen[bytes]] = {}
    with claim, tempfile.TemporaryFile("a+") as results:
        try:
            # Nodes inherit the mask, so a Ctrl-C during their imports waits for their handlers.
            signal.pthread_sigmask(signal.SIG_BLOCK, END_SIGNALS)
            for node in nodes:
                processes[node.name] = subprocess.Popen(
                    node.command(namespace),
                    env=os.environ | node_environment(run),
                    stdin=subprocess.DEVNULL,
                    stdout=results,
                    pass_fds=[claim.fileno()],
                )
            signal.pthread_sigmask(signal.SIG_UNBLOCK, END_SIGNALS)
            while not signals and all(process.poll() is None for process in processes.values()):
                time.sleep(0.02)
        finally:
            _end(processes.values())
            remove_dead_segments()
        statuses = {name: process.returncode for name, process in processes.items()}
        for name, status in statuses.items():
            if status not in (0, REFUSED):
                how = signal.Signals(-status).name if status < 0 else f"status {status}"
                print(f"robofish: the {name} node died ({how})", file=sys.stderr)
        if any(statuses.values()):
            return 1
        results.seek(0)
        print_results(results, as_json)
    return 0


def print_results(lines: Iterable[str], as_json: bool) -> None:
    """Merge the JSON objects that nodes print as they close."""
    merged: dict[str, Any] = {}
    for line in lines:
        if line.startswith("{"):
            merged |= json.loads(line)
    if as_json:
        print(json.dumps(merged))
        return
    for name, value in merged.items():
        shown = round(value, 2) if isinstance(value, float) else "-" if value is None else value
        print(f"{name:<28}{shown}")


def remove_dead_segments() -> None:
    """Free the 32 MB of shared memory that a killed node leaves, as `fastdds shm clean` does.

    A living process holds a lock on its segment's `_el` file.
    """
    for lock in Path("/dev/shm").glob("fast*_" + "[0-9a-f]" * 16 + "_el"):
        with suppress(OSError), lock.open() as file:
            if time.time() - lock.stat().st_mtime > 1:  # A new one may not be locked yet.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                lock.unlink()


def _end(processes: Collection[subprocess.Popen[bytes]]) -> None:
    died = any(process.poll() for process in processes)
    for process in processes:
        process.send_signal(signal.SIGTERM if died else signal.SIGINT)
        process.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
        process.kill()
        process.wait()
