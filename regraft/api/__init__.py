"""The Python API. Its public names are those that the package itself exports."""
