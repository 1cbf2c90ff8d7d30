"""What the robot sees and how it decides: rays, policy files and scripted leaders."""

import os

# ONNX Runtime's official builds report to Microsoft unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
