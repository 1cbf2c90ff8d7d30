"""The node graphs and the `robofish` command."""
