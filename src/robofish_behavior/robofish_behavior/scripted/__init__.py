"""Scripted leaders: baselines in simulation, and control treatments on the tank."""
