"""Figures to act on: estimates that labels correct, calibration, prediction sets and decisions."""
