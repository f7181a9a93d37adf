"""Graphs whose nodes and edges are rows with named columns. All but ``draft`` need PyArrow."""
