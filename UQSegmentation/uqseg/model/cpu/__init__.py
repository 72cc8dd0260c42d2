"""Faster layers for the CPU. They know nothing of the network that they are part of."""
