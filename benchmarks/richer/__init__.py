"""Edge features, types and missing values: beside PyG and trees, and on real data."""
