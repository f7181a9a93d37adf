"""The source objectives beside plain training."""
