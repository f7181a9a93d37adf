"""Runs of real servers, workers and Redis: under faults, under load, and for a long time."""
