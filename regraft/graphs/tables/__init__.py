"""Graphs whose nodes and edges are rows with named columns. Imported only when one is read."""
