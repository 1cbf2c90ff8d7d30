"""How long a user waits: from a command's start to its effect, beside an empty Python."""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from harness import Bench, until
from robofish_bringup.cli import COMMANDS
from robofish_core.ros import topics

SECONDS = defaultdict(list)


@contextmanager
def timing(name):
    began = time.monotonic()
    yield
    SECONDS[name].append(time.monotonic() - began)


def answer(name, *arguments):
    with timing(name):
        subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)


def drive(bench, *command):
    velocities, bases = bench.listen(topics.CMD_VEL), bench.listen(topics.BASE)
    here = "--namespace", bench.namespace
    with timing(f"`robofish {' '.join(command)}` is moving"):
        bench.robofish(*command, *here)
        until(lambda: bases and bases[-1].armed and velocities and velocities[-1].twist.linear.x)
    with timing("`robofish swap` has swapped"):
        assert bench.robofish("swap", "escort", *here).wait() == 0
    with timing("`robofish stop` has disarmed"):
        stop = bench.robofish("stop", *here)
        until(lambda: not bases[-1].armed)
    stop.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    for _ in range(parser.parse_args().runs):
        answer("Python, doing nothing", "-c", "")
        answer("`robofish --help`", "-m", "robofish_bringup", "--help")
        for name in COMMANDS:
            answer(name, "-m", "robofish_bringup", name, "--help")
        for command in ["sim"], ["sim", "--record", "trials"], ["tank", "--virtual", "--start"]:
            quiet = redirect_stdout(io.StringIO())
            with tempfile.TemporaryDirectory() as folder, quiet, Bench(Path(folder)) as bench:
                drive(bench, *command)
    helps = {name: SECONDS.pop(name) for name in COMMANDS}
    slowest = max(helps, key=lambda name: median(helps[name]))
    SECONDS[f"the slowest help, `robofish {slowest} --help`"] = helps[slowest]
    print("| Until | median, s | worst, s |\n|---|---|---|")
    for name, seconds in SECONDS.items():
        print(f"| {name} | {median(seconds):.2f} | {max(seconds):.2f} |")


if __name__ == "__main__":
    main()
