"""What the computer found and what people decided, as records and rules. No files, no torch, no Qt."""
