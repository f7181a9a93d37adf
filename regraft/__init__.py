"""Continual test-time adaptation for graph neural networks.

The public surface is the command line, the HTTP API and the bundle file. Every Python module
in this package is internal. Nothing is imported here, so that the command line starts quickly.
"""
