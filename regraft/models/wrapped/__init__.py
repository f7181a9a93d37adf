"""A user's own module as a network. A bundle names its class, and never holds its code."""
