"""Fish that `robofish fit` learned from tracks. Running one needs no torch."""
