"""What the robot sees and how it decides: rays, policy files and scripted leaders."""
