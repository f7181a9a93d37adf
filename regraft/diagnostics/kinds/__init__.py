"""Naming a shift: of the features, of the structure, or of the class mix."""
