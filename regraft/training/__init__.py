"""Fitting and calibrating a source model, and the bundle file that holds it."""
