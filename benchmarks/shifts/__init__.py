"""Ways of making a shifted graph from a labelled one."""
