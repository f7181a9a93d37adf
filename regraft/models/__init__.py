"""Backbones, sparse propagation, losses and optimal transport."""
