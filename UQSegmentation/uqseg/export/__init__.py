"""A result as files, pictures and words, and its folder read back."""
