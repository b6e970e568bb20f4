"""The worker roles of `python` jobs (docs/workers.md). Nothing here is public."""
