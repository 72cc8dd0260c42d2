"""The scene logic of a correction, with no Qt."""
