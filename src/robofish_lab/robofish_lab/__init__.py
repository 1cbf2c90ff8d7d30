"""Experiments: trials, recordings, evaluation, reports and the console."""
