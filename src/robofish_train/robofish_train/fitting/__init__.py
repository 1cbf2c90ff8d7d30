"""`robofish fit`: learning a fish from recordings."""
