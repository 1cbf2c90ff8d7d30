"""Self-contained HTML pages, their figures, and CSV tables."""
