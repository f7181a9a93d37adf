"""The HTTP server, the adaptation worker and the state that they share."""
