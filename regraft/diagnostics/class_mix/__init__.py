"""Estimating a graph's class shares without labels."""
