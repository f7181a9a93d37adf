"""Answering requests from a model's versions, whatever the protocol."""
