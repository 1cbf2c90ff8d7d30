"""Reports of one trial or many."""
