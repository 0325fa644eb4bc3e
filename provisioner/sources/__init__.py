"""From `spec.source` to files on disk and their digest."""
