"""Pose capture to `cmd_vel` across separate processes, beside the cost of the hops alone."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import numpy as np
from playwright.sync_api import sync_playwright

HOPS = 3


def simulate(seconds, *options, watched=False):
    command = [sys.executable, "-m", "robofish_bringup", "sim", "--json", f"--seconds={seconds}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        if watched:
            playwright = stack.enter_context(sync_playwright())
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        run = stack.enter_context(subprocess.Popen([*command, *options], **pipes))
        if watched:
            page.goto(next(m[1] for line in run.stderr if (m := re.match(r"Console: (\S+)", line))))
        scores = json.loads(run.communicate()[0])
    return scores["latency_ms_p50"], scores["latency_ms_p99"]


def relay(hop, seconds):
    """One of four plain rclpy nodes in a chain, which do nothing but pass a pose on."""
    import rclpy
    from geometry_msgs.msg import PoseStamped

    from robofish_core.ros.convert import nanoseconds, pose_stamped
    from robofish_core.ros.network import init_ros

    init_ros()
    node, delays = rclpy.create_node(f"relay_{hop}"), []
    onward = node.create_publisher(PoseStamped, f"relay_{hop + 1}", 1)

    def receive(pose):
        onward.publish(pose)
        delays.append((time.time_ns() - nanoseconds(pose.header.stamp)) / 1e6)

    if hop:
        node.create_subscription(PoseStamped, f"relay_{hop}", receive, 1)
    else:
        node.create_timer(0.1, lambda: onward.publish(pose_stamped(time.time_ns(), (0, 0, 0))))
    executor, end = rclpy.get_global_executor(), time.monotonic() + seconds
    executor.add_node(node)
    while time.monotonic() < end:
        executor.spin_once(0.2)
    if hop == HOPS:
        print(json.dumps(np.percentile(delays[10:], [50, 99]).tolist()))


def bare_hops(seconds):
    command = [sys.executable, __file__, f"--seconds={seconds}", "--hop"]
    relays = [subprocess.Popen([*command, str(h)], stdout=subprocess.PIPE) for h in range(HOPS + 1)]
    return json.loads([process.communicate()[0] for process in relays][-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--hop", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.hop is not None:
        return relay(options.hop, options.seconds)
    with tempfile.TemporaryDirectory() as folder:
        rows = {
            "three empty hops on rclpy's default executor": bare_hops(options.seconds),
            "`robofish sim`": simulate(options.seconds),
            "recording, console open": simulate(options.seconds, "--record", folder, watched=True),
        }
    print("| Chain | median, ms | p99, ms | median ÷ empty hops |\n|---|---|---|---|")
    for name, (median, slowest) in rows.items():
        ratio = median / next(iter(rows.values()))[0]
        print(f"| {name} | {median:.2f} | {slowest:.2f} | {ratio:.2f} |")
    return None


if __name__ == "__main__":
    main()
