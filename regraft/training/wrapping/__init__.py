"""From a user's trained module and its source graph to a bundle, with no training."""
