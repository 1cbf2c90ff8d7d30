import os
import subprocess
import sys


def test_running_a_policy_starts_no_telemetry(tmp_path):
    """With it on, ONNX Runtime keeps a device id under the home folder, and an uploading thread."""
    script = (
        "import os; from robofish_behavior.leaders import load_leader;"
        "from robofish_core.common import Tank; leader = load_leader('leader', Tank());"
        "print(len(os.listdir('/proc/self/task')))"
    )
    bare = {"HOME": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    bare |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
    done = subprocess.run([sys.executable, "-c", script], env=bare, capture_output=True, text=True)
    assert (done.stdout, list(tmp_path.iterdir())) == ("1\n", [])
