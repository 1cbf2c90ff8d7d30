"""Cameras in, poses out."""
