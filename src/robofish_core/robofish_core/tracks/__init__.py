"""Tracks from recordings and track files."""
