"""The adaptation methods, the gate, and the step that joins them."""
