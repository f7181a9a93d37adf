"""Estimators that need no labels: of class shares, of the labels' posterior, and of a score."""

SURE = 2.0  # standard errors, for "beyond chance"
