"""What the reproductions of papers share: jobs in a folder, verdicts and the page."""
