"""What can be said about a model on a graph: shift, accuracy and forgetting."""
