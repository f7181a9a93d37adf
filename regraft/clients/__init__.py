"""Talking to a running server. No torch."""
