"""The panel, with no numerics."""
