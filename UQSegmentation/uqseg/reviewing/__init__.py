"""Opening a saved result to review it, with its scan and its batch."""
