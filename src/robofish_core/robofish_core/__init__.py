"""What every other package shares: settings, geometry, the wall guard, tracks and metrics."""
