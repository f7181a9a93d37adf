"""The process that adapts models to their queued domains."""
