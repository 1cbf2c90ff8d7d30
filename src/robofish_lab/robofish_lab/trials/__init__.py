"""Trials: their phases, the study that orders them, and their names."""
