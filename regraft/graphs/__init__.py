"""The graph type, its validation, file formats, generators and public datasets. No torch."""
